; Edges of an indirect branch, and edges into a pad, cannot be split.
; passes: loop-simplify
; unchanged

declare void @other()
declare i32 @personality(...)

define void @f(ptr %target) personality ptr @personality {
entry:
  invoke void @other() to label %choose unwind label %pad
choose:
  indirectbr ptr %target, [label %loop, label %end]
loop:
  invoke void @other() to label %loop unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } cleanup
  br label %end
end:
  ret void
}
