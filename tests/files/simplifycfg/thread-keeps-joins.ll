; Lanes may rejoin at the block, so it stays in a function that depends on them.
; passes: simplifycfg
; unchanged

declare void @use(i32)
declare i32 @ballot(i1) convergent nounwind willreturn speculatable memory(none)
declare ptr @next()

define void @f(i1 %c, ptr %p) {
entry:
  br i1 %c, label %fetch, label %test
fetch:
  %item = call ptr @next()
  %found = icmp ne ptr %item, null
  br label %test
test:
  %kept = phi ptr [ %p, %entry ], [ %item, %fetch ]
  %both = phi i1 [ false, %entry ], [ %found, %fetch ]
  br i1 %both, label %then, label %end
then:
  store i32 1, ptr %kept
  br label %end
end:
  %votes = call i32 @ballot(i1 %c)
  call void @use(i32 %votes)
  ret void
}
