; An invoke becomes a call if its callee cannot unwind, or if its pad only resumes.
; passes: simplifycfg
; check: %v = call i32 @calm()
; check: call void @other()
; check: invoke void @use(i32 %v)
; count 1: landingpad

declare void @use(i32)
declare void @other()
declare i32 @calm() nounwind
declare i32 @personality(...)

define void @f() personality ptr @personality {
entry:
  %v = invoke i32 @calm() to label %second unwind label %busy
second:
  invoke void @other() to label %third unwind label %idle
third:
  invoke void @use(i32 %v) to label %end unwind label %busy
end:
  ret void
idle:
  %passed = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %passed
busy:
  %held = landingpad { ptr, i32 } cleanup
  call void @use(i32 0)
  resume { ptr, i32 } %held
}
