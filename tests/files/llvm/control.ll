@targets = constant [2 x ptr] [ptr blockaddress(@computed, %2), ptr blockaddress(@computed, %"the end")]

define i32 @loops(i32 %0, i1 %1) {
  br label %3

3:
  %4 = phi i32 [ %6, %5 ], [ 0, %2 ], [ %6, %5 ]
  br i1 %1, label %5, label %done, !prof !0

5:
  %6 = add i32 %4, 1
  switch i32 %6, label %done [
    i32 -1, label %3
    i32 7, label %3
  ], !llvm.loop !1

done:
  ret i32 %4

never:
  %itself = add i32 %itself, 1
  unreachable
}

define void @computed(ptr %target) {
  %1 = icmp eq ptr %target, blockaddress(@computed, %2)
  indirectbr ptr %target, [label %2, label %"the end"]

2:
  callbr void asm "jmp ${0:l}", "!i"() to label %"1st" [label %"the end"]

"1st":
  ret void

"the end":
  ret void
}

!0 = !{!"branch_weights", i32 1, i32 2}
!1 = distinct !{!1, !2}
!2 = !{!"llvm.loop.unroll.disable"}
