; What both arms start with moves up, with only the promises that both made.
; passes: simplifycfg<hoist-common-insts>
; check: %a = add i32 %x, 1
; check: store
; check: br i1
; check: call void @use(i32 %a)
; count 1: store

declare void @use(i32)
declare void @other()

define void @f(i1 %c, i32 %x, ptr %p) {
entry:
  br i1 %c, label %yes, label %no
yes:
  %a = add nsw i32 %x, 1
  store i32 %a, ptr %p
  call void @other()
  br label %end
no:
  %b = add i32 %x, 1
  store i32 %b, ptr %p
  call void @use(i32 %b)
  br label %end
end:
  ret void
}
