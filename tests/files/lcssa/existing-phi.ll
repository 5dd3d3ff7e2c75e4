; An exit phi that is there already serves the other uses.
; passes: lcssa
; count 1: = phi
; check: xor i1 %last, %last

declare i1 @more()

define i1 @f() {
entry:
  br label %loop
loop:
  %v = call i1 @more()
  br i1 %v, label %loop, label %end
end:
  %last = phi i1 [ %v, %loop ]
  %r = xor i1 %last, %v
  ret i1 %r
}
