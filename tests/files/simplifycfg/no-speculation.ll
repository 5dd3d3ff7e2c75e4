; What may trap, or depends on the active lanes, stays under its branch.
; passes: simplifycfg
; unchanged

declare i32 @ballot(i1) convergent nounwind willreturn speculatable memory(none)

define i32 @divide(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %end
then:
  %v = udiv i32 7, %x
  br label %end
end:
  %r = phi i32 [ %v, %then ], [ 0, %entry ]
  ret i32 %r
}

define i32 @load(i1 %c, ptr %p) {
entry:
  br i1 %c, label %then, label %end
then:
  %v = load i32, ptr %p
  br label %end
end:
  %r = phi i32 [ %v, %then ], [ 0, %entry ]
  ret i32 %r
}

define i32 @vote(i1 %c) {
entry:
  br i1 %c, label %then, label %end
then:
  %v = call i32 @ballot(i1 true)
  br label %end
end:
  %r = phi i32 [ %v, %then ], [ 0, %entry ]
  ret i32 %r
}
