; passes: newgvn
; The result does not exist on the way through the pad.
; unchanged
declare i32 @risky()
declare i32 @personality(...)

define i32 @f() personality ptr @personality {
entry:
  %got = invoke i32 @risky() to label %join unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } cleanup
  br label %join
join:
  %result = phi i32 [ %got, %entry ], [ poison, %pad ]
  ret i32 %result
}
