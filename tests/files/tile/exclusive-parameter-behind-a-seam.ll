; `%q` is based on `%p`, which the tile that gets both cannot see.
; passes: tile<size=4>,newgvn
; check: store i32 2, ptr %q
; check: %r = load i32, ptr %p
define void @f(ptr noalias %p, i64 %i, ptr %out) {
  %q = getelementptr i32, ptr %p, i64 %i
  store volatile i32 5, ptr %out
  store volatile i32 6, ptr %out
  store volatile i32 7, ptr %out
  store i32 1, ptr %p
  store i32 2, ptr %q
  %r = load i32, ptr %p
  store i32 %r, ptr %out
  ret void
}
