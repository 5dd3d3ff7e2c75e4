; passes: mem2reg
; The load comes before the store in their block, so it sees the last trip's value.
; check: phi i32
; check: call void @use(i32 %
declare void @use(i32)
declare i32 @next()

define void @f(i1 %more) {
entry:
  %v = alloca i32
  br label %loop
loop:
  %old = load i32, ptr %v
  call void @use(i32 %old)
  %new = call i32 @next()
  store i32 %new, ptr %v
  br i1 %more, label %loop, label %done
done:
  ret void
}
