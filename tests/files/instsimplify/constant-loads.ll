; passes: instsimplify
@table = constant { i16, [2 x i32], ptr } { i16 7, [2 x i32] [i32 1065353216, i32 258], ptr @text }
@text = constant [4 x i8] c"abcd"
@variable = global i32 5
@replaceable = weak constant i32 5
declare void @use(float, i8, ptr, i32, i32, i32, i32, i32)

; check: call void @use(float 1.000000e+00, i8 1, ptr @text, i32 1684234849, i32 %past, i32 %written, i32 %weak, i32 %watched)
define void @loads() {
  %one = load float, ptr getelementptr (i8, ptr @table, i64 4)
  %second = getelementptr { i16, [2 x i32], ptr }, ptr @table, i64 0, i32 1, i64 1
  %at = getelementptr i8, ptr %second, i64 1
  %byte = load i8, ptr %at
  %pointer = load ptr, ptr getelementptr (i8, ptr @table, i64 16)
  %word = load i32, ptr %pointer
  %past = load i32, ptr getelementptr (i8, ptr @text, i64 1)
  %written = load i32, ptr @variable
  %weak = load i32, ptr @replaceable
  %watched = load volatile i32, ptr @text
  call void @use(float %one, i8 %byte, ptr %pointer, i32 %word, i32 %past, i32 %written, i32 %weak, i32 %watched)
  ret void
}
