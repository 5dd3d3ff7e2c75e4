; The whole expression goes to the arm that uses it, since its one input is live there anyway.
; passes: sink
; check: rare:
; check: mul i32
; check: xor i32
; check: store
target triple = "amdgcn--"
define void @f(i32 %x, i1 %c, ptr addrspace(1) %out) {
entry:
  %square = mul i32 %x, %x
  %mixed = xor i32 %square, 5
  br i1 %c, label %rare, label %end
rare:
  store i32 %mixed, ptr addrspace(1) %out
  store volatile i32 %x, ptr addrspace(1) %out
  br label %end
end:
  ret void
}
