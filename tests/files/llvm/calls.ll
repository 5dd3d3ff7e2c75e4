declare i32 @printf(ptr noundef, ...)
declare fastcc noalias ptr @make(i64) #0
declare void @take(ptr byval({ i32, i32 }) align 4)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.lifetime.start.p0(i64, ptr)
declare i32 @llvm.smax.i32(i32, i32)
declare i64 @llvm.read_register.i64(metadata)
declare void @llvm.experimental.noalias.scope.decl(metadata)

define i32 @calls(ptr %p, ptr addrspace(1) %far, float %x) {
  %slot = alloca i64, align 8
  call void @llvm.lifetime.start.p0(i64 8, ptr %slot)
  %1 = call i32 (ptr, ...) @printf(ptr noundef %p, i32 signext 1, double 2.000000e+00)
  %2 = tail call fastcc noalias dereferenceable_or_null(8) ptr @make(i64 8) #0
  notail call void @take(ptr byval({ i32, i32 }) align 4 %p) nounwind "key"="a; b"
  call void @llvm.memcpy.p0.p0.i64(ptr noundef align 8 dereferenceable(8) %slot, ptr align 1 %p, i64 8, i1 true)
  %3 = call noundef i32 @llvm.smax.i32(i32 %1, i32 0)
  %4 = call nnan addrspace(1) float %far(float %x) [ "deopt"(i32 %3, ptr null), "other"() ]
  %5 = call float @llvm.fabs.f32(float %4)
  %6 = call i64 @llvm.read_register.i64(metadata !0)
  call void @llvm.experimental.noalias.scope.decl(metadata !1)
  %7 = call i32 asm sideeffect "bswap $0 // }", "=r,r"(i32 %3)
  ret i32 %7
}

define i32 @forward(ptr %format, ...) {
  %result = musttail call i32 (ptr, ...) @printf(ptr %format, ...)
  ret i32 %result
}

attributes #0 = { nounwind memory(inaccessiblemem: readwrite) "a}"="{" }

!0 = !{!"sp"}
!1 = !{!2}
!2 = distinct !{!2, !3}
!3 = distinct !{!3}
