; An earlier test decides a later one.
; passes: simplifycfg
; count 1: br i1
; not: call void @other

declare void @use(i32)
declare void @other()

define void @f(i32 %x) {
entry:
  %small = icmp ult i32 %x, 5
  br i1 %small, label %inside, label %end
inside:
  call void @use(i32 %x)
  %large = icmp ugt i32 %x, 9
  br i1 %large, label %never, label %end
never:
  call void @other()
  br label %end
end:
  ret void
}
