; Arms that are the same throughout need no branch.
; passes: simplifycfg
; not: br 
; count 1: store

define void @f(i1 %c, i32 %x, ptr %p) {
entry:
  br i1 %c, label %yes, label %no
yes:
  %a = add i32 %x, 1
  store i32 %a, ptr %p
  br label %end
no:
  %b = add i32 %x, 1
  store i32 %b, ptr %p
  br label %end
end:
  ret void
}
