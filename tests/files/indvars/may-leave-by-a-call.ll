; The counter may pass an odd limit and go on until the call ends the program, so it is not always small.
; passes: indvars
; unchanged
declare void @may_exit(i1)

define void @f(i8 %byte) mustprogress {
entry:
  %n = zext i8 %byte to i32
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %small = icmp ult i32 %i, 1000
  call void @may_exit(i1 %small)
  %next = add nuw i32 %i, 2
  %more = icmp ne i32 %i, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
