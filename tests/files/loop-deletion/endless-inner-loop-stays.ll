; passes: loop-deletion
; unchanged
define void @f(i1 %stuck) {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br label %inner
inner:
  br i1 %stuck, label %inner, label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 4
  br i1 %more, label %outer, label %done
done:
  ret void
}
