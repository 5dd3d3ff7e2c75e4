; passes: inline
; count 0: tail call
; check: define void @f
; count 3: = alloca
; check: @llvm.memcpy
; not: alloca
; check: ret void
declare void @use(ptr)

define internal void @callee(ptr byval([4 x i32]) align 16 %copy, i1 %c) alwaysinline {
  %own = alloca i32
  br i1 %c, label %yes, label %no
yes:
  call void @use(ptr %own)
  ret void
no:
  tail call void @use(ptr %copy)
  ret void
}

define void @f(ptr %p, i1 %c) {
  call void @callee(ptr byval([4 x i32]) align 16 %p, i1 %c)
  %late = alloca i32
  call void @use(ptr %late)
  ret void
}
