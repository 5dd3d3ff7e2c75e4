; passes: licm
; check: %sure = load
; check: %ratio = udiv
; check: %peeked = call
; check: %always_there = load
; not: !noundef
; check: loop:
; check: %written = load
; check: guarded:
; check: %perhaps_absent = load
; check: %perhaps_by_zero = udiv
@g = global i32 0
declare i32 @peek(ptr captures(none)) nounwind willreturn memory(argmem: read)

define void @f(ptr %p, ptr %q, ptr noalias %out, i32 %d, i1 %c) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sure = load i32, ptr %p
  %ratio = udiv i32 %sure, %d
  %peeked = call i32 @peek(ptr %q)
  %written = load i32, ptr %out
  br i1 %c, label %guarded, label %latch
guarded:
  %always_there = load i32, ptr @g, !noundef !{}
  %perhaps_absent = load i32, ptr %q
  %perhaps_by_zero = udiv i32 %d, %sure
  %at = getelementptr i32, ptr %out, i32 %i
  store i32 %written, ptr %at
  br label %latch
latch:
  %next = add i32 %i, 1
  br i1 %c, label %loop, label %done
done:
  ret void
}
