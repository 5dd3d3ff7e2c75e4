; The hole in the table takes the default.
; passes: simplifycfg<switch-to-lookup>
; count 0: switch
; count 1: [i8 5, i8 9, i8 77, i8 4, i8 8]
; check: sub i8 %x, -1
; check: icmp ult i8
; check: zext
; check: load i8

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
