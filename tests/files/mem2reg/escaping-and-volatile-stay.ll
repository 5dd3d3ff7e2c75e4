; passes: mem2reg
; unchanged
declare void @keep(ptr)

define i32 @f() {
  %escapes = alloca i32
  %watched = alloca i32
  %punned = alloca i32
  call void @keep(ptr %escapes)
  store volatile i32 1, ptr %watched
  store float 1.0, ptr %punned
  %bits = load i32, ptr %punned
  ret i32 %bits
}
