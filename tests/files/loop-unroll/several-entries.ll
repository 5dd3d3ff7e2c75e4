; The entries give the total different values, so the first iteration starts from a phi of its own.
; passes: loop-unroll
; check: [ %a, %left ], [ %b, %right ]
; count 1: phi
; count 3: xor
define i32 @f(i32 %a, i32 %b, i32 %key, i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  br label %loop
right:
  br label %loop
loop:
  %total = phi i32 [ %a, %left ], [ %b, %right ], [ %mixed, %loop ]
  %left.over = phi i32 [ 3, %left ], [ 3, %right ], [ %fewer, %loop ]
  %scaled = mul i32 %total, %key
  %mixed = xor i32 %scaled, %key
  %fewer = sub i32 %left.over, 1
  %is.done = icmp eq i32 %fewer, 0
  br i1 %is.done, label %done, label %loop, !llvm.loop !0
done:
  ret i32 %mixed
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.full"}
