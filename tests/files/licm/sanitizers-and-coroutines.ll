; A sanitizer would report the load on a path that lacked it, and a coroutine may resume on another thread.
; passes: licm
; unchanged
@flag = global i32 0, align 4

define void @watched(i1 %wanted) sanitize_address {
entry:
  br label %loop
loop:
  br i1 %wanted, label %read, label %done
read:
  %value = load i32, ptr @flag, align 4
  call void @use(i32 %value)
  br label %loop
done:
  ret void
}

define void @hopping() presplitcoroutine {
entry:
  br label %loop
loop:
  %thread = call i32 @thread_id()
  call void @use(i32 %thread)
  br label %loop
}

declare i32 @thread_id() speculatable nounwind willreturn memory(none)
declare void @use(i32) nounwind willreturn memory(inaccessiblemem: readwrite)
