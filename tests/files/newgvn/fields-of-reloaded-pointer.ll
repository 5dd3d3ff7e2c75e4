; passes: newgvn
; Only numbering shows that both stores go through one pointer, to different fields.
; check: ret i32 1
define i32 @f(ptr noalias %slot) {
  %p = load ptr, ptr %slot
  store i32 1, ptr %p
  %q = load ptr, ptr %slot
  %second = getelementptr i32, ptr %q, i64 1
  store i32 2, ptr %second
  %first = load i32, ptr %p
  ret i32 %first
}
