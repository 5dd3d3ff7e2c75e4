; The sum of 0 to n - 1. Scalar evolution finds its closed form, and the loop goes.
define i32 @triangle(i32 %n) {
entry:
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %sum = phi i32 [ 0, %entry ], [ %larger, %body ]
  %more = icmp ult i32 %i, %n
  br i1 %more, label %body, label %done

body:
  %larger = add i32 %sum, %i
  %next = add i32 %i, 1
  br label %loop

done:
  ret i32 %sum
}
