; Two values with one start and one step. Only an optimistic numbering sees that they are equal, so this returns 0.
define i32 @twins(i32 %start, i32 %limit) mustprogress {
entry:
  br label %loop

loop:
  %left = phi i32 [ %start, %entry ], [ %left.next, %loop ]
  %right = phi i32 [ %start, %entry ], [ %right.next, %loop ]
  %left.next = mul i32 %left, 5
  %right.next = mul i32 5, %right
  %more = icmp ult i32 %left.next, %limit
  br i1 %more, label %loop, label %done

done:
  %gap = sub i32 %left.next, %right.next
  ret i32 %gap
}
