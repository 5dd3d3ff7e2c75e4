; What both arms end with moves down.
; passes: simplifycfg<sink-common-insts>
; check: end:
; check: phi i32
; check: mul
; check: store
; count 1: store
; count 1: = phi

declare void @use(i32)
declare void @other()

define void @f(i1 %c, i32 %x, ptr %p) {
entry:
  br i1 %c, label %yes, label %no
yes:
  call void @other()
  %a = mul i32 %x, 3
  store i32 %a, ptr %p
  br label %end
no:
  call void @use(i32 0)
  %b = mul i32 %x, 5
  store i32 %b, ptr %p
  br label %end
end:
  ret void
}
