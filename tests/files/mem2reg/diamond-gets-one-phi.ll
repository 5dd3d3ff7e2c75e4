; passes: mem2reg
; not: alloca
; check: phi i32
; count 1: phi
define i32 @f(i1 %c) {
entry:
  %read = alloca i32
  %unread = alloca i32
  br i1 %c, label %yes, label %no
yes:
  store i32 1, ptr %read
  store i32 1, ptr %unread
  %early = load i32, ptr %unread
  br label %join
no:
  store i32 2, ptr %read
  store i32 2, ptr %unread
  br label %join
join:
  %result = load i32, ptr %read
  ret i32 %result
}
