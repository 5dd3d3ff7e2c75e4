; passes: loop-unroll
; check: store i32 0,
; check: store i32 1,
; check: store i32 2,
; check: ret i32 3
; count 3: store
; count 0: br i1
define i32 @f(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store i32 %i, ptr %p
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 3
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  ret i32 %next
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.full"}
