; passes: adce
; unchanged
declare i32 @may_hang() nounwind memory(none)
declare i32 @may_throw() willreturn memory(none)

define i32 @f(ptr %p, i1 %a, i1 %b) {
entry:
  %watched = load volatile i32, ptr %p
  %hangs = call i32 @may_hang()
  %throws = call i32 @may_throw()
  br i1 %a, label %forever, label %choose
forever:
  br label %forever
choose:
  br i1 %b, label %other, label %done
other:
  br label %done
done:
  %result = phi i32 [ 1, %choose ], [ 2, %other ]
  ret i32 %result
}
