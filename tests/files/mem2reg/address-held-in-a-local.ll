; passes: mem2reg
; not: alloca
; check: ret i32 7
define i32 @f() {
  %inner = alloca i32
  %outer = alloca ptr
  store ptr %inner, ptr %outer
  %address = load ptr, ptr %outer
  store i32 7, ptr %address
  %result = load i32, ptr %inner
  ret i32 %result
}
