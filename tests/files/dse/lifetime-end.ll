; passes: dse
; not: store
; check: call void @llvm.lifetime.end
declare void @use(ptr)
declare void @llvm.lifetime.end.p0(ptr)

define void @f() {
  %a = alloca i32
  call void @use(ptr %a)
  store i32 1, ptr %a
  call void @llvm.lifetime.end.p0(ptr %a)
  call void @use(ptr null)
  ret void
}
