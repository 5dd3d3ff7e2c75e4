; passes: newgvn
; The inner phi first sees a constant and then the outer phi, and must settle on that.
; count 1: = phi
declare i1 @again(i32)

define void @f() {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br label %inner
inner:
  %same = phi i32 [ %i, %outer ], [ %copy, %inner ]
  %copy = or i32 %same, 0
  %stay = call i1 @again(i32 %copy)
  br i1 %stay, label %inner, label %latch
latch:
  %next = add i32 %copy, 1
  br label %outer
}
