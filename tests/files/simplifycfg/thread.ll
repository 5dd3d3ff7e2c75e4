; The edge on which the phi is constant goes straight to its target.
; passes: simplifycfg
; not: phi
; check: br i1 %c, label %fetch, label %end
; check: br i1 %found
; check: store i32 1, ptr %item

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
  ret void
}
