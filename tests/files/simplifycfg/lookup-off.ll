; There is no table without the option.
; passes: simplifycfg
; check: switch
; not: load

define i8 @f(i8 %x) {
entry:
  switch i8 %x, label %default [
    i8 -1, label %case0
    i8 0, label %case1
    i8 2, label %case2
    i8 3, label %case3
  ]
case0:
  br label %end
case1:
  br label %end
case2:
  br label %end
case3:
  br label %end
default:
  br label %end
end:
  %r = phi i8 [ 5, %case0 ], [ 9, %case1 ], [ 4, %case2 ], [ 8, %case3 ], [ 77, %default ]
  ret i8 %r
}
