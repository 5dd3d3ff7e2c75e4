; passes: inline
; count 0: @callee
; count 1: resume
; count 2: invoke
; check: call void @safe
declare i32 @risky()
declare void @safe(i32) nounwind
declare i32 @personality(...)

define internal i32 @callee() alwaysinline personality ptr @personality {
  %a = call i32 @risky()
  call void @safe(i32 %a)
  %b = invoke i32 @risky() to label %done unwind label %pad
done:
  ret i32 %b
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  call void @safe(i32 1)
  resume { ptr, i32 } %thrown
}

define i32 @f(i32 %x) personality ptr @personality {
start:
  %result = invoke i32 @callee() to label %done unwind label %pad
done:
  %same = phi i32 [ %result, %start ]
  ret i32 %same
pad:
  %known = phi i32 [ %x, %start ]
  %thrown = landingpad { ptr, i32 } cleanup
  call void @safe(i32 %known)
  resume { ptr, i32 } %thrown
}
