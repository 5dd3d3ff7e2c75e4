; passes: dse
; not: store i32 1
; count 3: store
define void @f(ptr %p, ptr %q, i1 %c) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  br i1 %c, label %yes, label %no
yes:
  store i32 3, ptr %p
  ret void
no:
  store i64 4, ptr %p
  ret void
}
