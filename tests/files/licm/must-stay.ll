; passes: licm
; unchanged
declare void @may_throw() memory(none)
declare i32 @ballot(i1) convergent nounwind willreturn memory(none)

define void @after_a_call_that_may_not_return(ptr %p, i32 %d, i1 %c) {
entry:
  br label %loop
loop:
  call void @may_throw()
  %x = load i32, ptr %p
  %y = udiv i32 1, %d
  br i1 %c, label %loop, label %done
done:
  ret void
}

define void @lanes_may_have_left(i1 %vote, i1 %c) {
entry:
  br label %loop
loop:
  %x = call i32 @ballot(i1 %vote)
  br i1 %c, label %loop, label %done
done:
  ret void
}

define void @polled(ptr %p, ptr %q, i1 %c) {
entry:
  br label %loop
loop:
  %x = load volatile i32, ptr %p
  %y = load i32, ptr %q
  br i1 %c, label %loop, label %done
done:
  ret void
}

define void @perhaps_the_same(ptr %p, ptr %q, i1 %c) {
entry:
  br label %loop
loop:
  %x = load i32, ptr %p
  store i32 %x, ptr %q
  br i1 %c, label %loop, label %done
done:
  ret void
}

define void @another_width(ptr %p, i1 %c) {
entry:
  br label %loop
loop:
  store i32 1, ptr %p
  %x = load i8, ptr %p
  br i1 %c, label %loop, label %done
done:
  ret void
}

define void @seen_by_a_handler(ptr %p, i1 %c) {
entry:
  br label %loop
loop:
  store i32 1, ptr %p
  call void @may_throw()
  br i1 %c, label %loop, label %done
done:
  ret void
}

define void @would_add_a_store(ptr dereferenceable(4) align 4 %p, i1 %c) {
entry:
  br label %loop
loop:
  br i1 %c, label %write, label %latch
write:
  store i32 1, ptr %p
  br label %latch
latch:
  br i1 %c, label %loop, label %done
done:
  ret void
}

define void @irreducible(i32 %x, i1 %c) {
  br i1 %c, label %left, label %right
left:
  %square = mul i32 %x, %x
  br label %right
right:
  br i1 %c, label %left, label %done
done:
  ret void
}
