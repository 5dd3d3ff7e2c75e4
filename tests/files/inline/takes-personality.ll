; passes: inline
; count 0: @callee
; check: define void @f() personality ptr @personality
; check: landingpad
declare void @risky()
declare i32 @personality(...)

define internal void @callee() alwaysinline personality ptr @personality {
  invoke void @risky() to label %done unwind label %pad
done:
  ret void
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %thrown
}

define void @f() {
  call void @callee()
  ret void
}
