; passes: sroa
; not: alloca
; check: ret float %x
define float @f(i32 %n, float %x) {
  %first = alloca { i32, float }, align 4
  %second = alloca [8 x i8], align 4
  %third = alloca [8 x i8], align 4
  store i32 %n, ptr %first
  %field = getelementptr { i32, float }, ptr %first, i32 0, i32 1
  store float %x, ptr %field
  call void @llvm.memcpy.p0.p0.i64(ptr %second, ptr %first, i64 8, i1 false)
  store i32 0, ptr %first
  call void @llvm.memcpy.p0.p0.i64(ptr %third, ptr %second, i64 8, i1 false)
  %copied = getelementptr i8, ptr %third, i64 4
  %result = load float, ptr %copied
  ret float %result
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
