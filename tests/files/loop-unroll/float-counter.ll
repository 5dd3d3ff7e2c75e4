; passes: loop-unroll
; count 5: store float
; count 0: br i1
define void @f(ptr %p) {
entry:
  br label %loop
loop:
  %x = phi float [ -1.0, %entry ], [ %next, %loop ]
  store float %x, ptr %p
  %next = fadd float %x, 0.5
  %more = fcmp ole float %next, 1.0
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.full"}
