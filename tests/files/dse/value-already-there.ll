; passes: dse
; count 2: store
; check: store i32 9, ptr %q
; check: define i32 @twice
; check: store i32 7
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define void @reloaded(ptr %p, ptr noalias %q, i1 %c) {
  %old = load i32, ptr %p
  br i1 %c, label %other, label %done
other:
  store i32 9, ptr %q
  br label %done
done:
  store i32 %old, ptr %p
  ret void
}

define i32 @twice(ptr %p, ptr %q) {
  store i32 7, ptr %p
  %seen = load i32, ptr %q
  store i32 7, ptr %p
  ret i32 %seen
}

define void @filled(ptr %p) {
  call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 16, i1 false)
  %part = getelementptr i8, ptr %p, i64 4
  store i16 257, ptr %part
  ret void
}
