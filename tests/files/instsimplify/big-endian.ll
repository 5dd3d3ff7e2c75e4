; passes: instsimplify
target datalayout = "E"
@word = constant i32 16909060
declare void @use(i16, i32)

; check: call void @use(i16 258, i32 65538)
define void @bytes() {
  %high = load i16, ptr @word
  %joined = bitcast <2 x i16> <i16 1, i16 2> to i32
  call void @use(i16 %high, i32 %joined)
  ret void
}
