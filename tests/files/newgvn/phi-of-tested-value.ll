; passes: newgvn
; Knowing that `x` is 0 on one side must not hide that both sides give `x`.
; not: phi
; check: ret i32 %x
declare void @tick()

define i32 @f(i32 %x) {
entry:
  %zero = icmp eq i32 %x, 0
  br i1 %zero, label %yes, label %join
yes:
  call void @tick()
  %same = add i32 %x, 0
  br label %join
join:
  %either = phi i32 [ %same, %yes ], [ %x, %entry ]
  ret i32 %either
}
