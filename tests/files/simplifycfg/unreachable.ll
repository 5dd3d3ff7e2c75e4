; Paths to undefined behaviour go, but not a call that may never get there.
; passes: simplifycfg
; check: @f(
; not: br 
; not: store
; check: @g(
; check: br i1 %c
; check: call void @stop()
; not: @use
; check: unreachable

declare void @use(i32)
declare void @stop() noreturn

define void @f(i1 %c, i32 %x, ptr %p) {
entry:
  br i1 %c, label %bad, label %choose
bad:
  store i32 1, ptr %p
  br label %never
choose:
  switch i32 %x, label %end [ i32 1, label %never  i32 2, label %null ]
null:
  store i32 0, ptr null
  br label %end
never:
  unreachable
end:
  ret void
}

define void @g(i1 %c) {
entry:
  br i1 %c, label %fail, label %end
fail:
  call void @stop()
  call void @use(i32 0)
  br label %end
end:
  ret void
}
