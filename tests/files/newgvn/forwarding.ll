; passes: newgvn
; not: load
; check: call void @use(i32 %x, i8 2, i16 -21846, i32 30)
; check: lshr i64 %wide, 32
; check: trunc i64
; check: bitcast i32 %x to float
; check: extractvalue { i32, i16 } %pair, 1
; not: load
@table = private constant [3 x i32] [i32 10, i32 20, i32 30]

declare void @use(i32, i8, i16, i32)
declare void @parts(i32, float, i16)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define void @whole(ptr noalias %p, ptr noalias %q, ptr noalias %r, ptr noalias %s, i32 %x) {
  store i32 %x, ptr %p
  store i32 513, ptr %q
  call void @llvm.memset.p0.i64(ptr %r, i8 170, i64 16, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr @table, i64 12, i1 false)
  %a = load i32, ptr %p
  %q1 = getelementptr i8, ptr %q, i64 1
  %b = load i8, ptr %q1
  %r14 = getelementptr i8, ptr %r, i64 14
  %c = load i16, ptr %r14
  %s2 = getelementptr i32, ptr %s, i64 2
  %d = load i32, ptr %s2
  call void @use(i32 %a, i8 %b, i16 %c, i32 %d)
  ret void
}

define void @pieces(ptr noalias %p, ptr noalias %q, ptr noalias %r, i64 %wide, i32 %x, { i32, i16 } %pair) {
  store i64 %wide, ptr %p
  store i32 %x, ptr %q
  store { i32, i16 } %pair, ptr %r
  %p4 = getelementptr i8, ptr %p, i64 4
  %high = load i32, ptr %p4
  %real = load float, ptr %q
  %r4 = getelementptr i8, ptr %r, i64 4
  %second = load i16, ptr %r4
  call void @parts(i32 %high, float %real, i16 %second)
  ret void
}
