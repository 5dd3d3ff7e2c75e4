; The exit phi that is there already is not looked at.
; passes: lcssa<phi-search-limit=0>
; count 2: = phi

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
