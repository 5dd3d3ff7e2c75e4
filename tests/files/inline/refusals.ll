; passes: inline
; check: define void @f
; check: call void @recursive
; check: call void @replaceable
; check: call void @jumps
; check: @variadic
; check: call void @special
; check: call void @plain() #
; check: call void @plain(i32 1)
declare i32 @setjmp(ptr) returns_twice
declare void @llvm.va_start.p0(ptr)

define void @recursive() alwaysinline {
  call void @recursive()
  ret void
}

define weak void @replaceable() alwaysinline {
  ret void
}

define void @jumps(ptr %p) alwaysinline {
  %again = call i32 @setjmp(ptr %p)
  ret void
}

define void @variadic(ptr %p, ...) alwaysinline {
  call void @llvm.va_start.p0(ptr %p)
  ret void
}

define void @special() alwaysinline "target-features"="+avx2" {
  ret void
}

define void @plain() alwaysinline {
  ret void
}

define void @f(ptr %p) {
  call void @recursive()
  call void @replaceable()
  call void @jumps(ptr %p)
  call void (ptr, ...) @variadic(ptr %p)
  call void @special()
  call void @plain() #0
  call void @plain(i32 1)
  ret void
}

attributes #0 = { noinline }
