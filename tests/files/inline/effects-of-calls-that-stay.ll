; passes: inline,adce
; check: define void @f
; not: @computes
; check: call i32 @writes
; check: call i32 @loops
; check: call i32 @equivalent
define i32 @computes(ptr %p) {
  %own = alloca i32
  %x = load i32, ptr %p
  store i32 %x, ptr %own
  ret i32 %x
}

define i32 @writes(ptr %p) {
  store i32 1, ptr %p
  ret i32 0
}

define i32 @loops(i1 %c) {
  br label %again
again:
  br i1 %c, label %again, label %done
done:
  ret i32 0
}

define linkonce_odr i32 @equivalent() {
  ret i32 0
}

define void @f(ptr %p, i1 %c) {
  %1 = call i32 @computes(ptr %p)
  %2 = call i32 @writes(ptr %p)
  %3 = call i32 @loops(i1 %c)
  %4 = call i32 @equivalent()
  ret void
}
