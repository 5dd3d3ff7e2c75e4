; passes: newgvn
; The two agree on the first two trips only.
; unchanged
declare i1 @again(i32, i32)

define void @f() {
entry:
  br label %loop
loop:
  %a = phi i32 [ 2, %entry ], [ %doubled, %loop ]
  %b = phi i32 [ 2, %entry ], [ %squared, %loop ]
  %doubled = add i32 %a, %a
  %squared = mul i32 %b, %b
  %more = call i1 @again(i32 %a, i32 %b)
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
