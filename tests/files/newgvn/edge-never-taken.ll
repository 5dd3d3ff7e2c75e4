; passes: newgvn
; not: call i32 @never()
; check: ret i32 4
define i32 @f() {
entry:
  br label %loop
loop:
  %mode = phi i32 [ 4, %entry ], [ %next, %latch ]
  switch i32 %mode, label %other [ i32 4, label %latch ]
other:
  %new = call i32 @never()
  br label %latch
latch:
  %next = phi i32 [ %new, %other ], [ %mode, %loop ]
  %more = call i1 @again()
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %next
}

declare i1 @again()
declare i32 @never()
