; The second tile writes the variable through a pointer that the first gave away.
; passes: tile<size=3>,newgvn,dse
; check: store i32 1, ptr %v
; check: store i32 2, ptr %p
; check: %r = load i32, ptr %v
; check: store i32 %r, ptr %out
@slot = global ptr null
declare void @shuffle()

define void @f(ptr %out) {
  %v = alloca i32
  store ptr %v, ptr @slot
  call void @shuffle()
  store i32 0, ptr %out
  %p = load ptr, ptr @slot
  store i32 1, ptr %v
  store i32 2, ptr %p
  %r = load i32, ptr %v
  store i32 %r, ptr %out
  call void @shuffle()
  store i32 3, ptr %out
  ret void
}
