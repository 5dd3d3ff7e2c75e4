; The empty latch goes, and both new latches have its note.
; passes: simplifycfg<no-keep-loops>
; not: latch
; count 2: , !llvm.loop

declare void @other()
declare i1 @more()

define void @f(i1 %c) {
entry:
  br label %loop
loop:
  %again = call i1 @more()
  br i1 %again, label %body, label %end
body:
  br i1 %c, label %then, label %latch
then:
  call void @other()
  br label %latch
latch:
  br label %loop, !llvm.loop !0
end:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
