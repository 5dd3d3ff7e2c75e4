; The target uses a value of the block that would be skipped.
; passes: simplifycfg
; unchanged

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
  store i32 2, ptr %kept
  ret void
}
