; passes: newgvn
; check: %either = phi float
; check: call void @use(float %either, float %either)
declare void @use(float, float)

define void @f(i1 %c, float %x) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = fmul float %x, %x
  br label %join
right:
  %b = fmul float %x, %x
  br label %join
join:
  %either = phi nnan float [ %a, %left ], [ %b, %right ]
  %again = fmul float %x, %x
  call void @use(float %either, float %again)
  ret void
}
