; A function that control may enter again stays whole, so its variable is not promoted here.
; passes: tile<size=2>,legalize
; unchanged
declare i32 @setjmp(ptr) returns_twice

define i32 @f(ptr %buffer) {
  %v = alloca i32
  store i32 1, ptr %v
  %first = call i32 @setjmp(ptr %buffer)
  store i32 %first, ptr %v
  %a = load i32, ptr %v
  store i32 %a, ptr %buffer
  %b = load i32, ptr %v
  store i32 %b, ptr %buffer
  ret i32 %b
}
