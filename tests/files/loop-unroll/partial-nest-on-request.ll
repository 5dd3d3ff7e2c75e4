; passes: loop-unroll<partial-nests>
; count 3: store
; count 3: br i1
define void @f(ptr %p, i32 %n) {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %inner ]
  store i32 %j, ptr %p
  %j.next = add i32 %j, 1
  %again = icmp ult i32 %j, %n
  br i1 %again, label %inner, label %latch, !llvm.loop !0
latch:
  %i.next = add i32 %i, 1
  %more = icmp ult i32 %i.next, 3
  br i1 %more, label %outer, label %done, !llvm.loop !0
done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.full"}
