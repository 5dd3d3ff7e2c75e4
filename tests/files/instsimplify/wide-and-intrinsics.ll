; passes: instsimplify
declare void @use(i128, i32, i8, i1, i32, double, float)
declare i32 @llvm.bswap.i32(i32)
declare i32 @llvm.ctlz.i32(i32, i1)
declare { i8, i1 } @llvm.smul.with.overflow.i8(i8, i8)
declare double @llvm.copysign.f64(double, double)

; check: call void @use(i128 18446744073709551616, i32 67305985, i8 -112, i1 true, i32 28, double -2.000000e+00, float 0x43D0000020000000)
define void @folds() {
  %wide = mul i128 4294967296, 4294967296
  %swapped = call i32 @llvm.bswap.i32(i32 16909060)
  %pair = call { i8, i1 } @llvm.smul.with.overflow.i8(i8 12, i8 12)
  %product = extractvalue { i8, i1 } %pair, 0
  %overflows = extractvalue { i8, i1 } %pair, 1
  %zeros = call i32 @llvm.ctlz.i32(i32 9, i1 true)
  %signed = call double @llvm.copysign.f64(double 2.0, double -0.0)
  ; Rounded to a double first, this would be a tie and go down.
  %rounded = sitofp i64 4611686293305294849 to float
  call void @use(i128 %wide, i32 %swapped, i8 %product, i1 %overflows, i32 %zeros, double %signed, float %rounded)
  ret void
}
