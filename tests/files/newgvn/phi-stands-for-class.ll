; passes: newgvn
; The phi replaces the last product, so nothing that feeds it may be poison where that was not.
; not: nsw
; check: call void @use(i32 %either, i32 %either)
declare void @use(i32, i32)

define void @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = add nsw i32 %x, 1
  %a3 = mul i32 %a, 3
  br label %join
right:
  %b = add nsw i32 %x, 1
  %b3 = mul i32 %b, 3
  br label %join
join:
  %either = phi i32 [ %a3, %left ], [ %b3, %right ]
  %c1 = add i32 %x, 1
  %c3 = mul i32 %c1, 3
  call void @use(i32 %either, i32 %c3)
  ret void
}
