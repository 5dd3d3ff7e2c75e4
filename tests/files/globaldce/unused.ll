; passes: globaldce
; count 0: @dead
; check: @table =
; check: define internal void @through_table
; check: define weak void @replaceable
; check: define ptr @root
@table = internal constant [1 x ptr] [ptr @through_table]
@dead_table = internal constant [1 x ptr] [ptr @dead_cycle]

declare void @dead_declaration()

define internal void @through_table() {
  ret void
}

define internal ptr @dead_cycle() {
  call void @dead_declaration()
  ret ptr @dead_table
}

define linkonce_odr void @dead_template() {
  ret void
}

define weak void @replaceable() {
  ret void
}

define ptr @root() {
  ret ptr getelementptr (i8, ptr @table, i64 1)
}
