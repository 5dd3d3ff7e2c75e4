; passes: sroa
; not: alloca
; count 1: load i32
; count 0: call void
define i32 @f(ptr %source) {
  %copy = alloca [10000 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %copy, ptr align 4 %source, i64 40000, i1 false)
  %element = getelementptr [10000 x i32], ptr %copy, i64 0, i64 777
  %result = load i32, ptr %element
  ret i32 %result
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
