; passes: instcombine
; check: %b = add nsw i32 %x, 5
; check: %d = add i32 %loaded, 2147483646
define i32 @steps(i32 %x, ptr %p) {
  %a = add nsw i32 %x, 2
  %b = add nsw i32 %a, 3
  store i32 %b, ptr %p
  %loaded = load i32, ptr %p
  %c = add nsw i32 %loaded, -2147483647
  %d = add nsw i32 %c, -3
  ret i32 %d
}
