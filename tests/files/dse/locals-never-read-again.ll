; passes: dse
; check: store i32 1
; not: store
; not: call void @fill
declare void @use(ptr)
declare void @tick()
declare void @fill(ptr captures(none)) nounwind willreturn memory(argmem: write)
declare noalias ptr @allocate()

define void @f(ptr byval(i32) %copy, i64 %i) {
  %kept = alloca [4 x i32]
  %leaked = alloca i32
  %fresh = call ptr @allocate()
  store i32 1, ptr %leaked
  call void @use(ptr %leaked)
  %part = getelementptr i32, ptr %kept, i64 %i
  store i32 2, ptr %part
  store i32 3, ptr %copy
  store i32 4, ptr %fresh
  call void @fill(ptr %kept)
  call void @tick()
  store i32 5, ptr %leaked
  ret void
}
