; passes: newgvn
; One store may follow a change, and the other gives the memory a new type.
; unchanged
define void @overwritten(ptr %p, ptr %q) {
  %old = load i32, ptr %p
  store i32 0, ptr %q
  store i32 %old, ptr %p
  ret void
}

define void @retyped(ptr %p) {
  store i32 0, ptr %p, !tbaa !3
  store i32 0, ptr %p, !tbaa !4
  ret void
}

!0 = !{!"root"}
!1 = !{!"one", !0, i64 0}
!2 = !{!"other", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
