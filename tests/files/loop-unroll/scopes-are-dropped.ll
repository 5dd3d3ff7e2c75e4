; A scope that begins in the loop says nothing of two iterations.
; passes: loop-unroll
; count 2: store
; count 0: %p, !noalias
define i32 @f(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store i32 %i, ptr %p, !noalias !2
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 2
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  ret i32 0
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.full"}
!2 = !{!3}
!3 = distinct !{!3, !4}
!4 = distinct !{!4}
