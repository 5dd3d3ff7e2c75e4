; passes: newgvn
; The first sum leads the class of `5 + z`, but its operand is 5 only under the test.
; check: call void @use(i32 5)
define void @f(i32 %x, i32 %z) {
entry:
  %five = icmp eq i32 %x, 5
  br i1 %five, label %yes, label %join
yes:
  %inside = add i32 %x, %z
  call void @use(i32 %inside)
  br label %join
join:
  %outside = add i32 5, %z
  %back = sub i32 %outside, %z
  call void @use(i32 %back)
  ret void
}

declare void @use(i32)
