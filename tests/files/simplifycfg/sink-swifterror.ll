; An error slot passes through no phi.
; passes: simplifycfg<sink-common-insts>
; unchanged

define void @f(i1 %c, i32 %x, ptr %p, ptr swifterror %error) {
entry:
  br i1 %c, label %yes, label %no
yes:
  store ptr null, ptr %error
  br label %end
no:
  store ptr null, ptr %p
  br label %end
end:
  ret void
}
