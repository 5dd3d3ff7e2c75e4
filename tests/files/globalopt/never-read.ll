; passes: globalopt
; count 0: store i32 1
; count 1: store i32 2
; count 1: store volatile i32 3
; count 1: store i32 4
; count 1: store i32 5
@unread = internal global [2 x i32] zeroinitializer
@exported = global i32 0
@watched = internal global i32 0
@escaped = internal global i32 0
@held = internal global i32 0
@holder = global ptr @held

define ptr @f(i64 %i) {
  %element = getelementptr i32, ptr @unread, i64 %i
  store i32 1, ptr %element
  store i32 2, ptr @exported
  store volatile i32 3, ptr @watched
  store i32 4, ptr @escaped
  store i32 5, ptr @held
  ret ptr @escaped
}
