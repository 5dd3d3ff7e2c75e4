; passes: mem2reg
; check: phi i32
; count 1: phi
define i32 @maybe_poison(i1 %c, i32 %x) {
entry:
  %v = alloca i32
  br i1 %c, label %set, label %join
set:
  store i32 %x, ptr %v
  br label %join
join:
  %result = load i32, ptr %v
  ret i32 %result
}

define i32 @never_poison(i1 %c, i32 noundef %x) {
entry:
  %v = alloca i32
  br i1 %c, label %set, label %join
set:
  store i32 %x, ptr %v
  br label %join
join:
  %result = load i32, ptr %v
  ret i32 %result
}
