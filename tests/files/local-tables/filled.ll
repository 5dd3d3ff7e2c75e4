; The load no longer promises the alignment of the variable.
; passes: local-tables
; not: alloca
; check: load i32, ptr %at, align 4
; check: [i32 7, i32 8, i32 9]
define i32 @f(i32 %i) {
  %table = alloca [3 x i32], align 16
  %second = getelementptr inbounds i8, ptr %table, i64 4
  %third = getelementptr inbounds i8, ptr %table, i64 8
  store i32 7, ptr %table
  store i32 8, ptr %second
  store i32 9, ptr %third
  %at = getelementptr inbounds i32, ptr %table, i32 %i
  %x = load i32, ptr %at, align 16
  ret i32 %x
}
