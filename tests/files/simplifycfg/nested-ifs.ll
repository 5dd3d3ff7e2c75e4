; The second test may be poison, so a select shields the branch from it.
; passes: simplifycfg
; check: select i1 %x, i1 %y, i1 false
; count 1: br i1

declare void @other()

define void @f(i1 %x, i32 %n) {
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
