; passes: dse
; not: call void @llvm.memset
; check: define void @gap
; check: call void @llvm.memset
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define void @whole(ptr %p, ptr noalias %q) {
  call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 256, i1 false)
  store i64 0, ptr %p
  %rest = getelementptr i8, ptr %p, i64 8
  call void @llvm.memcpy.p0.p0.i64(ptr %rest, ptr %q, i64 248, i1 false)
  ret void
}

define void @gap(ptr %p, ptr noalias %q) {
  call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 256, i1 false)
  store i64 0, ptr %p
  %rest = getelementptr i8, ptr %p, i64 9
  call void @llvm.memcpy.p0.p0.i64(ptr %rest, ptr %q, i64 247, i1 false)
  ret void
}
