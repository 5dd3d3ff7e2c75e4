; passes: newgvn
; unchanged
declare void @use(i32, i32)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define void @may_alias(ptr %p, ptr %q) {
  %a = load i32, ptr %p
  store i32 1, ptr %q
  %b = load i32, ptr %p
  call void @use(i32 %a, i32 %b)
  ret void
}

define void @special(ptr %p) {
  store i32 1, ptr %p
  %a = load atomic i32, ptr %p unordered, align 4
  %b = load volatile i32, ptr %p
  call void @use(i32 %a, i32 %b)
  ret void
}

define i32 @past_the_fill(ptr %p) {
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 6, i1 false)
  %p4 = getelementptr i8, ptr %p, i64 4
  %a = load i32, ptr %p4
  ret i32 %a
}

define ptr @provenance(ptr %p, i64 %address) {
  store i64 %address, ptr %p
  %a = load ptr, ptr %p
  ret ptr %a
}
