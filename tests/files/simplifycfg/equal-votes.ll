; Equal votes in two arms are taken among different lanes.
; passes: simplifycfg<hoist-common-insts;sink-common-insts>
; count 2: call i32 @ballot

declare i32 @ballot(i1) convergent nounwind willreturn speculatable memory(none)

define void @f(i1 %c, i32 %x, ptr %p) {
entry:
  br i1 %c, label %yes, label %no
yes:
  %a = call i32 @ballot(i1 true)
  store i32 %a, ptr %p
  br label %end
no:
  %b = call i32 @ballot(i1 true)
  store i32 %b, ptr %p
  br label %end
end:
  ret void
}
