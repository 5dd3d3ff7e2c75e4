; passes: tile<size=3>,instsimplify
; not: alloca
; not: load
; check: %b = mul i32 %x, %x
; check: %d = xor i32 %b, %x
; not: br
; check: ret i32 %d
define i32 @f(i32 %x, ptr %out) {
  %v = alloca i32
  store i32 %x, ptr %v
  %a = load i32, ptr %v
  %b = mul i32 %a, %x
  store i32 %b, ptr %v
  store i32 %b, ptr %out
  %c = load i32, ptr %v
  %d = xor i32 %c, %x
  store i32 %d, ptr %v
  store i32 %d, ptr %out
  %e = load i32, ptr %v
  ret i32 %e
}
