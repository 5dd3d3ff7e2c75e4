; passes: dse
; unchanged
define void @overwritten_only_on_the_last_trip(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr %p, i64 %i
  store i32 1, ptr %at
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  store i32 2, ptr %at
  ret void
}

define i32 @read_on_the_next_trip(i64 %n) {
entry:
  %a = alloca [9 x i32]
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr %a, i64 %i
  %seen = load i32, ptr %at
  %after = getelementptr i32, ptr %at, i64 1
  store i32 1, ptr %after
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 %seen
}
