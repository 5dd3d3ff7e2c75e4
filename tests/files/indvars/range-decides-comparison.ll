; passes: indvars
; check: store i1 true
; check: store i1 %sometimes
define i32 @f(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %always = icmp ult i32 %i, 8
  store i1 %always, ptr %p
  %sometimes = icmp ult i32 %i, 7
  store i1 %sometimes, ptr %p
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 8
  br i1 %more, label %loop, label %done
done:
  ret i32 0
}
