; Each of these calls must stay before a return of its own.
; passes: simplifycfg
; count 2: ret void
declare void @llvm.experimental.deoptimize.isVoid(...)
define void @f(i1 %c) {
  br i1 %c, label %left, label %right
left:
  call void (...) @llvm.experimental.deoptimize.isVoid(i32 1) [ "deopt"() ]
  ret void
right:
  call void (...) @llvm.experimental.deoptimize.isVoid(i32 2) [ "deopt"() ]
  ret void
}
