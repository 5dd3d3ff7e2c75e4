target datalayout = "e-p5:32:32-i64:64-A5"

%pair = type { i32, %"inner type" }
%"inner type" = type <{ i8, [3 x ptr] }>
%unknown = type opaque

@table = global [4 x i32] [i32 1, i32 2, i32 3, i32 4]

define void @variables(i32 %count) {
  %one = alloca %pair, align 8, addrspace(5)
  %many = alloca i8, i32 %count, addrspace(5)
  %error = alloca swifterror ptr, align 8, addrspace(5)
  %image = alloca target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0), align 8, addrspace(5)
  ret void
}

define void @addresses(ptr %p, i64 %i, <2 x i64> %lanes) {
  %field = getelementptr inbounds nuw %pair, ptr %p, i64 %i, i32 1, i32 1, i64 2
  %signed = getelementptr nusw i8, ptr %p, i64 -1
  %each = getelementptr i32, ptr %p, <2 x i64> %lanes
  %gathered = extractelement <2 x ptr> %each, i32 0
  store ptr getelementptr inbounds ([4 x i32], ptr @table, i64 0, i64 2), ptr %field, align 8
  store i64 add (i64 ptrtoint (ptr @table to i64), i64 4), ptr inttoptr (i64 16 to ptr), align 4096
  store ptr getelementptr inbounds inrange(-4, 4) (i8, ptr @table, i64 4), ptr null, align 8
  ret void
}

define i32 @atomics(ptr %p, i32 %x) {
  %plain = load volatile i32, ptr %p, align 4, !range !0, !noundef !{}
  %loose = load atomic i32, ptr %p unordered, align 4
  %strict = load atomic volatile i32, ptr %p syncscope("agent") acquire, align 4
  store atomic i32 %x, ptr %p release, align 4
  fence syncscope("singlethread") seq_cst
  %old = atomicrmw volatile uinc_wrap ptr %p, i32 %x monotonic, align 4
  %swapped = cmpxchg weak ptr %p, i32 %old, i32 0 syncscope("agent") acq_rel monotonic, align 4
  %worked = extractvalue { i32, i1 } %swapped, 1
  %next = va_arg ptr %p, i32
  ret i32 %next
}

!0 = !{i32 0, i32 10}
