; passes: instsimplify
@cells = global [4 x i32] zeroinitializer
declare void @use(i1, i1, i1, i1, i64, ptr)

; check: call void @use(i1 false, i1 false, i1 true, i1 true, i64 12, ptr %p)
define void @known(ptr %p) {
  %a = alloca [4 x i32]
  %b = alloca i32
  %inside = getelementptr inbounds [4 x i32], ptr %a, i64 0, i64 3
  %is_null = icmp eq ptr %inside, null
  %is_other = icmp eq ptr %inside, %b
  %is_not_global = icmp ne ptr %b, @cells
  %is_later = icmp ugt ptr %inside, %a
  %end = ptrtoint ptr %inside to i64
  %start = ptrtoint ptr %a to i64
  %gap = sub i64 %end, %start
  %first = getelementptr { i32, i32 }, ptr %p, i64 0, i32 0
  call void @use(i1 %is_null, i1 %is_other, i1 %is_not_global, i1 %is_later, i64 %gap, ptr %first)
  ret void
}

; check: @dangling
; check: ret i1 true
define i1 @dangling() {
  %is_set = icmp ne ptr inttoptr (i64 8 to ptr), null
  ret i1 %is_set
}
