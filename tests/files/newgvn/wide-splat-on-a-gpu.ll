; Keeping eight words costs more than spreading two again.
; passes: newgvn
; unchanged
target triple = "amdgcn--"
define void @f(ptr addrspace(1) %out, <2 x float> %x, i1 %c) {
entry:
  %first = shufflevector <2 x float> %x, <2 x float> poison, <8 x i32> zeroinitializer
  store volatile <8 x float> %first, ptr addrspace(1) %out
  br i1 %c, label %later, label %end
later:
  %again = shufflevector <2 x float> %x, <2 x float> poison, <8 x i32> zeroinitializer
  store volatile <8 x float> %again, ptr addrspace(1) %out
  br label %end
end:
  ret void
}
