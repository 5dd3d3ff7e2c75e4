; passes: newgvn
; check: call i1 @again(i32 %x)
; check: call i1 @again(i32 %x)
; count 0: = phi
declare i1 @again(i32)

define void @f(i1 %side, i32 %x) {
entry:
  br i1 %side, label %left, label %right
left:
  %l = phi i32 [ %x, %entry ], [ %r, %right ]
  %more = call i1 @again(i32 %l)
  br i1 %more, label %right, label %exit
right:
  %r = phi i32 [ %x, %entry ], [ %l, %left ]
  %still = call i1 @again(i32 %r)
  br i1 %still, label %left, label %exit
exit:
  ret void
}
