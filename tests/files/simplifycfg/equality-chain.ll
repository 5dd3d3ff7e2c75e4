; Tests of one value become a switch, also when a test repeats or two give one phi different values.
; passes: simplifycfg
; count 0: icmp
; count 2: switch
; check: switch i32 %x
; check: label %one
; check: i32 2, label %end
; check: i32 3, label
; check: switch i32 %y, label %end
; check: i32 4, label %hit
; check: i32 9, label %hit

declare void @other()

define i32 @chain(i32 %x) {
entry:
  %is1 = icmp eq i32 %x, 1
  br i1 %is1, label %one, label %try2
try2:
  %not2 = icmp ne i32 %x, 2
  br i1 %not2, label %try1, label %end
try1:
  %again = icmp eq i32 %x, 1
  br i1 %again, label %end, label %try3
try3:
  %is3 = icmp eq i32 3, %x
  br i1 %is3, label %end, label %one
one:
  call void @other()
  br label %end
end:
  %r = phi i32 [ 10, %one ], [ 20, %try2 ], [ 99, %try1 ], [ 30, %try3 ]
  ret i32 %r
}

define void @either(i32 %y) {
entry:
  %a = icmp eq i32 %y, 4
  %b = icmp eq i32 %y, 9
  %any = select i1 %a, i1 true, i1 %b
  br i1 %any, label %hit, label %end
hit:
  call void @other()
  br label %end
end:
  ret void
}
