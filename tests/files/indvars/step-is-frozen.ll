; With no iteration the result is zero even if the step is poison.
; passes: indvars
; check: freeze i32 %step
; count 1: freeze
define i32 @f(i32 %n, i32 %step) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = phi i32 [ 0, %entry ], [ %further, %loop ]
  %further = add i32 %x, %step
  %next = add i32 %i, 1
  %more = icmp ne i32 %i, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 %x
}
