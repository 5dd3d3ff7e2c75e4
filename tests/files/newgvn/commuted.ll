; passes: newgvn
; count 1: = mul
; count 1: = icmp
; count 1: = call i32 @llvm.smax
; check: call void @use(i32 %a, i1 %less, i32 %most)
; check: call void @use(i32 %a, i1 %less, i32 %most)
; count 2: = sub
declare void @use(i32, i1, i32)
declare i32 @llvm.smax.i32(i32, i32)

define i32 @f(i32 %x, i32 %y) {
  %a = mul i32 %x, %y
  %less = icmp slt i32 %x, %y
  %most = call i32 @llvm.smax.i32(i32 %x, i32 %y)
  call void @use(i32 %a, i1 %less, i32 %most)
  %b = mul i32 %y, %x
  %more = icmp sgt i32 %y, %x
  %again = call i32 @llvm.smax.i32(i32 %y, i32 %x)
  call void @use(i32 %b, i1 %more, i32 %again)
  %up = sub i32 %x, %y
  %down = sub i32 %y, %x
  %both = and i32 %up, %down
  ret i32 %both
}
