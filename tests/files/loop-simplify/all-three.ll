; Two entries get a preheader, two latches become one with their note, and the shared exit is split.
; passes: loop-simplify
; count 3: = phi i32
; count 2: label %loop
; count 1: br label %loop, !llvm.loop
; count 1: , !llvm.loop
; not: br i1 %again, label %body, label %end

declare i1 @more()

define void @f(i32 %x) {
entry:
  switch i32 %x, label %end [ i32 0, label %loop  i32 1, label %side ]
side:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ 1, %side ], [ 2, %body ], [ 3, %tail ]
  %again = call i1 @more()
  br i1 %again, label %body, label %end
body:
  %skips = icmp eq i32 %i, %x
  br i1 %skips, label %loop, label %tail, !llvm.loop !0
tail:
  br label %loop, !llvm.loop !0
end:
  ret void
}

!0 = distinct !{!0}
