; The loaded value leaves by either exit.
; passes: loop-unroll
; count 3: load
; count 3: br i1
define i32 @f(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %x = load volatile i32, ptr %p
  %found = icmp eq i32 %x, %i
  br i1 %found, label %early, label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 3
  br i1 %more, label %loop, label %done, !llvm.loop !0
early:
  store i32 %i, ptr %p
  br label %done
done:
  ret i32 %x
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.full"}
