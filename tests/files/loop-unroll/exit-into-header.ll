; The exit leads straight to another loop's header. One value goes to a phi there, and another is used in its body.
; passes: loop-unroll
; check: [ 2, 
; check: store i32 1, ptr %out
; count 1: phi
define void @f(ptr %out, i32 %limit) {
entry:
  br label %first
first:
  %i = phi i32 [ 0, %entry ], [ %next, %first ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 2
  br i1 %more, label %first, label %second, !llvm.loop !0
second:
  %j = phi i32 [ %next, %first ], [ %later, %second ]
  store i32 %i, ptr %out
  %later = add i32 %j, 1
  %again = icmp ult i32 %later, %limit
  br i1 %again, label %second, label %done
done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.full"}
