; passes: dse
; not: i8 1
; check: i8 2
; check: i8 3
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define void @f(ptr %p, i64 %n, i64 %m) {
  call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 %n, i1 false)
  call void @llvm.memset.p0.i64(ptr %p, i8 2, i64 %n, i1 false)
  call void @llvm.memset.p0.i64(ptr %p, i8 3, i64 %m, i1 false)
  ret void
}
