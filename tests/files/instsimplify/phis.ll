; passes: instsimplify
declare i1 @again()

; A phi that only carries a value round two loops goes, and so does what then compares equal.
; check: @carried
; not: phi
; check: ret i1 true
define i1 @carried(i32 %x) {
entry:
  br label %outer
outer:
  %a = phi i32 [ %x, %entry ], [ %c, %latch ]
  br label %inner
inner:
  %b = phi i32 [ %a, %outer ], [ %b, %inner ]
  %stay = call i1 @again()
  br i1 %stay, label %inner, label %latch
latch:
  %c = add i32 %b, 0
  %more = call i1 @again()
  br i1 %more, label %outer, label %done
done:
  %same = icmp eq i32 %c, %x
  ret i1 %same
}

; check: @undef_yields_to_a_defined_value
; check: ret i32 %x
define i32 @undef_yields_to_a_defined_value(i1 %c, i32 noundef %x) {
entry:
  br i1 %c, label %set, label %done
set:
  br label %done
done:
  %value = phi i32 [ undef, %entry ], [ %x, %set ]
  ret i32 %value
}
