; passes: dse
; unchanged
declare void @may_throw() memory(none)
declare void @jump_away() nounwind
declare noalias ptr @allocate()
declare i32 @setjmp(ptr) returns_twice

define void @one_path_only(ptr %p, i1 %c) {
  store i32 1, ptr %p
  br i1 %c, label %again, label %done
again:
  store i32 2, ptr %p
  br label %done
done:
  ret void
}

define i32 @perhaps_read(ptr %p, ptr %q) {
  store i32 1, ptr %p
  %seen = load i32, ptr %q
  store i32 2, ptr %p
  ret i32 %seen
}

define void @unwinding(ptr %p) {
  store i32 1, ptr %p
  call void @may_throw()
  store i32 2, ptr %p
  ret void
}

define void @left_by_a_jump(ptr noalias %p) {
  store i32 1, ptr %p
  call void @jump_away()
  store i32 2, ptr %p
  ret void
}

define void @published(ptr %p, ptr %flag) {
  store i32 1, ptr %p
  store atomic i32 1, ptr %flag release, align 4
  store volatile i32 2, ptr %p
  store i32 3, ptr %p
  ret void
}

define void @changed_meanwhile(ptr %p, ptr %q) {
  %old = load i32, ptr %p
  store i32 1, ptr %q
  store i32 %old, ptr %p
  ret void
}

define ptr @returned() {
  %fresh = call ptr @allocate()
  store i32 1, ptr %fresh
  ret ptr %fresh
}

define void @endless(ptr %p) {
  store i32 1, ptr %p
  br label %loop
loop:
  br label %loop
}

define i32 @second_return(ptr %state) {
  %a = alloca i32
  %again = call i32 @setjmp(ptr %state)
  %seen = load i32, ptr %a
  store i32 1, ptr %a
  call void @may_throw()
  ret i32 %seen
}
