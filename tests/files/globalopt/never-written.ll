; passes: globalopt,instsimplify
; check: load i32, ptr @counter
; check: add i32 7,
@limit = internal global i32 7
@counter = internal global i32 8

define i32 @f() {
  %limit = load i32, ptr @limit
  %count = load i32, ptr @counter
  %sum = add i32 %limit, %count
  store i32 %sum, ptr @counter
  ret i32 %sum
}
