; A loop that loses its entry goes, and the phi that it fed decides the next branch.
; passes: simplifycfg
; check: call void @use(i32 2)
; not: br 
; count 1: call

declare void @use(i32)
declare void @other()
declare i1 @more()

define void @f() {
entry:
  br i1 false, label %loop, label %after
loop:
  %again = call i1 @more()
  br i1 %again, label %loop, label %after
after:
  %from = phi i32 [ 0, %entry ], [ 1, %loop ]
  call void @use(i32 2)
  switch i32 %from, label %rare [ i32 0, label %end ]
rare:
  call void @other()
  br label %end
end:
  ret void
}
