; passes: instsimplify
; unchanged
@weak = extern_weak global i32
declare void @use(i1, i1, i1, ptr, ptr)

define void @unknown(ptr %p, ptr %q) {
  %a = alloca i32
  %b = alloca i32
  %past = getelementptr inbounds i32, ptr %a, i64 1
  %touches = icmp eq ptr %past, %b
  %missing = icmp eq ptr @weak, null
  %same = icmp eq ptr %p, %q
  %chosen = select i1 %same, ptr %p, ptr %q
  %bits = ptrtoint ptr %p to i64
  %again = inttoptr i64 %bits to ptr
  call void @use(i1 %touches, i1 %missing, i1 %same, ptr %chosen, ptr %again)
  ret void
}

define i1 @null_may_be_valid() null_pointer_is_valid {
  %a = alloca i32
  %is_null = icmp eq ptr %a, null
  ret i1 %is_null
}
