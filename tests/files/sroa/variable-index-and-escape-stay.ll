; passes: sroa
; unchanged
declare void @keep(ptr)

define i32 @f(i64 %i) {
  %indexed = alloca [4 x i32]
  %escapes = alloca { i32, i32 }
  store i32 1, ptr %indexed
  store i32 2, ptr %escapes
  %second = getelementptr i8, ptr %escapes, i64 4
  call void @keep(ptr %second)
  %element = getelementptr [4 x i32], ptr %indexed, i64 0, i64 %i
  %result = load i32, ptr %element
  ret i32 %result
}
