; A value passes through one phi for each loop that it leaves, and one where two exits meet.
; passes: lcssa
; check: between:
; check: phi i1 [ %v, %inner ]
; check: early:
; check: = phi i1
; check: late:
; check: = phi i1
; check: end:
; check: = phi i1
; count 4: = phi
; not: ret i1 %v

declare i1 @more()

define i1 @f(i1 %c, i1 %d) {
entry:
  br label %outer
outer:
  br label %inner
inner:
  %v = call i1 @more()
  br i1 %v, label %inner, label %between
between:
  br i1 %c, label %early, label %latch
latch:
  br i1 %d, label %outer, label %late
early:
  br label %end
late:
  br label %end
end:
  ret i1 %v
}
