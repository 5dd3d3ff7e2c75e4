; passes: newgvn
; check: lshr i32 %x, 24
target datalayout = "E"

define i8 @f(ptr %p, i32 %x) {
  store i32 %x, ptr %p
  %first = load i8, ptr %p
  ret i8 %first
}
