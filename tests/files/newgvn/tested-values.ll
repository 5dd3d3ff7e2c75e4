; passes: newgvn
; check: call void @use(i32 8, i1 true)
; check: call void @use(i32 %x, i1 %wide)
; check: call void @use(i32 30, i1 false)
; check: call void @use(i32 %y, i1 true)
declare void @use(i32, i1)
declare void @llvm.assume(i1)

define void @branch(i32 %x, i32 %y) {
entry:
  %seven = icmp eq i32 %x, 7
  %small = icmp ult i32 %y, 10
  %both = and i1 %seven, %small
  br i1 %both, label %yes, label %no
yes:
  %next = add i32 %x, 1
  %fits = icmp ult i32 %y, 100
  call void @use(i32 %next, i1 %fits)
  ret void
no:
  %wide = icmp ult i32 %y, 100
  call void @use(i32 %x, i1 %wide)
  ret void
}

define void @cases(i32 %x, i32 %y) {
entry:
  switch i32 %x, label %done [
    i32 3, label %three
    i32 4, label %shared
    i32 5, label %shared
  ]
three:
  %tens = mul i32 %x, 10
  call void @use(i32 %tens, i1 false)
  br label %done
shared:
  %kept = phi i32 [ %x, %entry ], [ %x, %entry ]
  %positive = icmp sgt i32 %y, %kept
  call void @llvm.assume(i1 %positive)
  %differs = icmp ne i32 %x, %y
  call void @use(i32 %y, i1 %differs)
  br label %done
done:
  ret void
}
