; passes: sroa,instsimplify
; check: ret i8 1
; check: ret i32 67174657
target datalayout = "E"

define i8 @first_byte() {
  %v = alloca i32
  store i32 u0x01020304, ptr %v
  %result = load i8, ptr %v
  ret i8 %result
}

define i32 @filled_then_patched() {
  %v = alloca i32
  call void @llvm.memset.p0.i64(ptr %v, i8 1, i64 4, i1 false)
  store i8 4, ptr %v
  %result = load i32, ptr %v
  ret i32 %result
}

declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
