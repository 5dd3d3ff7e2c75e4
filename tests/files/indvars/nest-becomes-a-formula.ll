; The inner loop's result depends on the outer counter, and the outer loop goes in a second round.
; passes: indvars
; not: br i1
; check: ret i32 45
define i32 @f() {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  %total = phi i32 [ 0, %entry ], [ %count, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %inner ]
  %count = phi i32 [ %total, %outer ], [ %count.next, %inner ]
  %j.next = add i32 %j, 1
  %count.next = add i32 %count, 1
  %again = icmp ne i32 %j, %i
  br i1 %again, label %inner, label %latch
latch:
  %i.next = add i32 %i, 1
  %more = icmp ult i32 %i.next, 10
  br i1 %more, label %outer, label %done
done:
  ret i32 %count
}
