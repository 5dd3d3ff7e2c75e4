; passes: newgvn
; check: %a = add nuw i32 %x, %y
; check: %first = load i32, ptr %p, align 4
; not: !range
; check: call void @use(i32 %a, i32 %a, i32 %first, i32 %first)
declare void @use(i32, i32, i32, i32)

define void @f(i32 %x, i32 %y, ptr %p) {
  %a = add nuw nsw i32 %x, %y
  %b = add nuw i32 %x, %y
  %first = load i32, ptr %p, align 4, !range !0
  %second = load i32, ptr %p, align 4
  call void @use(i32 %a, i32 %b, i32 %first, i32 %second)
  ret void
}

!0 = !{i32 0, i32 9}
