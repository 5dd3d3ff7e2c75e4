; passes: licm
; check: %factor = load
; check: test:
define i32 @f(ptr %p) {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %i, 100
  br i1 %more, label %body, label %done
body:
  %factor = load i32, ptr %p
  %next = add i32 %i, %factor
  br label %test
done:
  ret i32 %i
}
