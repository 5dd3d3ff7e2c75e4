; passes: newgvn
; Neither twin dominates the other, so both stay with their own flags.
; unchanged
declare void @use(i32)

define void @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = add nsw i32 %x, 1
  call void @use(i32 %a)
  ret void
right:
  %b = add i32 %x, 1
  call void @use(i32 %b)
  ret void
}
