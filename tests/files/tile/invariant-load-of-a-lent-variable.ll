; Inlining a `byval` callee leaves such a load. Its promise does not hold of a local that is filled on each trip.
; passes: tile<size=6>,licm
; check: inner:
; check: call void @llvm.memcpy
; check: %v = load i32
@g = global i32 0

define i32 @f(ptr %s, i64 %k, i32 %n) {
entry:
  %copy = alloca [4 x i32]
  br label %outer
outer:
  %j = phi i32 [ 0, %entry ], [ %j1, %after ]
  store volatile i32 1, ptr @g
  br label %inner
inner:
  %i = phi i32 [ 0, %outer ], [ %i1, %inner ]
  %a = phi i32 [ 0, %outer ], [ %a1, %inner ]
  store i32 %i, ptr %s
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %s, i64 16, i1 false)
  %q = getelementptr i32, ptr %copy, i64 %k
  %v = load i32, ptr %q, !invariant.load !0
  %a1 = add i32 %a, %v
  %i1 = add i32 %i, 1
  %c = icmp slt i32 %i1, %n
  br i1 %c, label %inner, label %after
after:
  store volatile i32 2, ptr @g
  store volatile i32 3, ptr @g
  store volatile i32 4, ptr @g
  store volatile i32 5, ptr @g
  store volatile i32 6, ptr @g
  store volatile i32 7, ptr @g
  store volatile i32 8, ptr @g
  %j1 = add i32 %j, 1
  %d = icmp slt i32 %j1, 2
  br i1 %d, label %outer, label %done
done:
  ret i32 %a1
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

!0 = !{}
