; passes: newgvn
; check: @written_back
; not: store
; check: ret i32 0
; check: @stored_twice
; check: store i32 %x, ptr %p
; not: store
; check: ret i32 %x
; check: @equal_arms
; not: load
; check: ret i32 %x
declare i1 @again() memory(none)

define i32 @written_back(ptr %p, ptr %q) {
  %first = load i32, ptr %q
  %old = load i32, ptr %p
  store i32 %old, ptr %p
  %second = load i32, ptr %q
  %change = xor i32 %first, %second
  ret i32 %change
}

define i32 @stored_twice(ptr %p, i32 %x) {
entry:
  store i32 %x, ptr %p
  br label %loop
loop:
  store i32 %x, ptr %p
  %more = call i1 @again()
  br i1 %more, label %loop, label %exit
exit:
  %last = load i32, ptr %p
  ret i32 %last
}

define i32 @equal_arms(ptr %p, i32 %x, i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  store i32 %x, ptr %p
  br label %join
right:
  store i32 %x, ptr %p
  br label %join
join:
  %held = load i32, ptr %p
  ret i32 %held
}
