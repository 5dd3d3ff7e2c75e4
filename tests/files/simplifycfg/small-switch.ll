; Two cases that choose one value become selects.
; passes: simplifycfg
; not: switch
; count 2: select

define i8 @f(i8 %x) {
entry:
  switch i8 %x, label %default [
    i8 1, label %case0
    i8 7, label %case1
  ]
case0:
  br label %end
case1:
  br label %end
default:
  br label %end
end:
  %r = phi i8 [ 5, %case0 ], [ 9, %case1 ], [ 77, %default ]
  ret i8 %r
}
