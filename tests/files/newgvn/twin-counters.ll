; passes: newgvn
; count 1: = phi
; check: call i1 @again(i32 0)
declare i1 @again(i32)

define i32 @f(i32 %first) {
entry:
  br label %loop
loop:
  %a = phi i32 [ %first, %entry ], [ %a.next, %loop ]
  %b = phi i32 [ %first, %entry ], [ %b.next, %loop ]
  %a.next = add i32 %a, 7
  %b.next = add i32 7, %b
  %apart = xor i32 %a.next, %b.next
  %more = call i1 @again(i32 %apart)
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %b
}
