; Only a greatest count is known, so the copies keep the tests that it does not decide.
; passes: loop-unroll
; count 4: store volatile
; count 3: br i1
; not: phi
define void @f(ptr %p, i32 %x) {
entry:
  %first = and i32 %x, 3
  br label %head
head:
  %i = phi i32 [ %first, %entry ], [ %next, %body ]
  %more = icmp ult i32 %i, 4
  br i1 %more, label %body, label %done
body:
  store volatile i32 %i, ptr %p
  %next = add nuw i32 %i, 1
  br label %head, !llvm.loop !0
done:
  ret void
}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.enable"}
