; Returns share one block, and so do resumes.
; passes: simplifycfg
; count 1: ret i32
; count 1: resume
; count 2: = phi

declare void @use(i32)
declare void @other()
declare i32 @personality(...)

define i32 @f(i1 %c) personality ptr @personality {
entry:
  br i1 %c, label %left, label %right
left:
  invoke void @other() to label %one unwind label %first
right:
  invoke void @use(i32 0) to label %two unwind label %second
one:
  ret i32 1
two:
  ret i32 2
first:
  %a = landingpad { ptr, i32 } cleanup
  call void @use(i32 1)
  resume { ptr, i32 } %a
second:
  %b = landingpad { ptr, i32 } cleanup
  call void @use(i32 2)
  resume { ptr, i32 } %b
}
