@info = external constant ptr

declare i32 @personality(...)
declare i32 @__CxxFrameHandler3(...)
declare i32 @risky(i32)

define i32 @landing() personality ptr @personality {
  %1 = invoke i32 @risky(i32 noundef 1) cold
          to label %fine unwind label %caught

fine:
  ret i32 %1

caught:
  %pad = landingpad { ptr, i32 } cleanup catch ptr @info filter [1 x ptr] [ptr @info]
  resume { ptr, i32 } %pad
}

define void @funclets() personality ptr @__CxxFrameHandler3 {
  %1 = invoke i32 @risky(i32 1)
          to label %done unwind label %dispatch

dispatch:
  %switch = catchswitch within none [label %handler] unwind label %cleanup

handler:
  %catch = catchpad within %switch [ptr null, i32 64, ptr null]
  %2 = call i32 @risky(i32 2) [ "funclet"(token %catch) ]
  catchret from %catch to label %done

cleanup:
  %pad = cleanuppad within none []
  cleanupret from %pad unwind to caller

done:
  ret void
}
