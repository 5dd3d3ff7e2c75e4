; passes: sroa
; check: define i32 @of_constant
; not: alloca
; check: ptr @fixed, i64 0, i64 %i
; check: define i32 @of_variable
; check: alloca
@fixed = constant [4 x i32] [i32 1, i32 2, i32 3, i32 4], align 4
@changing = global [4 x i32] zeroinitializer, align 4

define i32 @of_constant(i64 %i) {
  %copy = alloca [4 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @fixed, i64 16, i1 false)
  %element = getelementptr [4 x i32], ptr %copy, i64 0, i64 %i
  %result = load i32, ptr %element
  ret i32 %result
}

define i32 @of_variable(i64 %i) {
  %copy = alloca [4 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @changing, i64 16, i1 false)
  store i32 9, ptr @changing
  %element = getelementptr [4 x i32], ptr %copy, i64 0, i64 %i
  %result = load i32, ptr %element
  ret i32 %result
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
