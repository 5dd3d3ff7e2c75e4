; The table would be mostly holes.
; passes: simplifycfg<switch-to-lookup>
; check: switch
; not: load

define i8 @f(i8 %x) {
entry:
  switch i8 %x, label %default [
    i8 0, label %case0
    i8 20, label %case1
    i8 40, label %case2
  ]
case0:
  br label %end
case1:
  br label %end
case2:
  br label %end
default:
  br label %end
end:
  %r = phi i8 [ 5, %case0 ], [ 9, %case1 ], [ 4, %case2 ], [ 77, %default ]
  ret i8 %r
}
