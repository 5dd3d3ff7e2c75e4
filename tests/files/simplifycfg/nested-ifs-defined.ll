; The second test cannot be poison.
; passes: simplifycfg
; check: and i1 %x, %y
; count 1: br i1

declare void @other()

define void @f(i1 %x, i32 noundef %n) {
entry:
  br i1 %x, label %second, label %end
second:
  %y = icmp ult i32 %n, 9
  br i1 %y, label %then, label %end
then:
  call void @other()
  br label %end
end:
  ret void
}
