; The option pays for them.
; passes: simplifycfg<bonus-inst-threshold=2>
; count 1: br i1

declare void @other()

define void @f(i1 %x, i32 %n) {
entry:
  br i1 %x, label %second, label %end
second:
  %a = xor i32 %n, 5
  %b = mul i32 %a, 3
  %y = icmp ult i32 %b, 9
  br i1 %y, label %then, label %end
then:
  call void @other()
  br label %end
end:
  ret void
}
