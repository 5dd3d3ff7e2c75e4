; `%sum` would keep two values alive for one, `%old` reads what changes, `%fixed` would enter a loop, and other lanes read `%shared`.
; passes: sink
; unchanged
target triple = "amdgcn--"
declare i32 @llvm.amdgcn.ds.swizzle(i32, i32)
define i32 @f(i32 %x, i32 %y, i32 %z, i1 %c, ptr addrspace(1) %out) {
entry:
  %sum = add i32 %x, %y
  %old = load i32, ptr addrspace(1) %out
  %fixed = mul i32 %z, 3
  %shared = mul i32 %z, 5
  store i32 0, ptr addrspace(1) %out
  br i1 %c, label %rare, label %loop
rare:
  %swapped = call i32 @llvm.amdgcn.ds.swizzle(i32 %shared, i32 1)
  store volatile i32 %swapped, ptr addrspace(1) %out
  store volatile i32 %sum, ptr addrspace(1) %out
  store volatile i32 %old, ptr addrspace(1) %out
  ret i32 %z
loop:
  store volatile i32 %fixed, ptr addrspace(1) %out
  br i1 %c, label %loop, label %end
end:
  ret i32 %z
}
