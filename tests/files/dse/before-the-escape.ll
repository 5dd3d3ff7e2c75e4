; passes: dse
; not: store i32 1
; check: store i32 2
; check: store i32 3
; check: store i32 4
declare void @use(ptr)
declare void @tick()

define void @once() {
  %a = alloca i32
  store i32 1, ptr %a
  call void @tick()
  store i32 2, ptr %a
  call void @use(ptr %a)
  ret void
}

define void @escaped_on_an_earlier_trip(i1 %c) {
entry:
  %a = alloca i32
  br label %loop
loop:
  store i32 3, ptr %a
  call void @tick()
  store i32 4, ptr %a
  call void @use(ptr %a)
  br i1 %c, label %loop, label %done
done:
  ret void
}
