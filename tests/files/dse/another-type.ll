; Each store gives the memory a type under which a later read finds it, so none repeats the one before.
; passes: dse
; unchanged
define i32 @retyped(ptr %p, ptr %q) {
  store i32 5, ptr %p, !tbaa !3
  %first = load i32, ptr %q, !tbaa !3
  store i32 5, ptr %p, !tbaa !4
  %second = load i32, ptr %q, !tbaa !4
  %sum = add i32 %first, %second
  ret i32 %sum
}

define void @laundered(ptr %p) {
  %bits = load i32, ptr %p, !tbaa !3
  store i32 %bits, ptr %p, !tbaa !4
  ret void
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"enum", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
