; passes: licm
; check: load i32, ptr %total
; check: loop:
; not: ptr %total
; check: early:
; check: store i32 %new, ptr %total
; check: done:
; check: store i32 %new, ptr %total
define void @f(ptr noalias %total, ptr %p, i1 %c) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr %p, i32 %i
  %item = load i32, ptr %at
  %old = load i32, ptr %total
  %new = add i32 %old, %item
  store i32 %new, ptr %total
  br i1 %c, label %early, label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %item
  br i1 %more, label %loop, label %done
early:
  ret void
done:
  ret void
}
