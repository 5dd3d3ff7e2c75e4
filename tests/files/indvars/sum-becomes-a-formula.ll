; passes: indvars
; not: phi
; check: mul i32
; not: br i1
define i32 @f(i32 %n) {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %sum = phi i32 [ 0, %entry ], [ %larger, %body ]
  %more = icmp ult i32 %i, %n
  br i1 %more, label %body, label %done
body:
  %larger = add i32 %sum, %i
  %next = add i32 %i, 1
  br label %test
done:
  ret i32 %sum
}
