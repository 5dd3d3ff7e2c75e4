; Each case gives its own constant, so all can give the selector.
; passes: simplifycfg<forward-switch-cond>
; check: i8 1, label %end
; check: i8 2, label %end
; check: i8 3, label %end
; count 3: [ %x, %entry ]

declare void @other()

define i8 @f(i8 %x) {
entry:
  switch i8 %x, label %default [
    i8 1, label %case0
    i8 2, label %case1
    i8 3, label %case2
  ]
case0:
  br label %end
case1:
  br label %end
case2:
  br label %end
default:
  call void @other()
  br label %end
end:
  %r = phi i8 [ 1, %case0 ], [ 2, %case1 ], [ 3, %case2 ], [ 77, %default ]
  ret i8 %r
}
