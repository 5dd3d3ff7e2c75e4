; passes: instsimplify
; unchanged
define i32 @may_be_poison(i1 %c, i32 %x) {
entry:
  br i1 %c, label %set, label %done
set:
  br label %done
done:
  %value = phi i32 [ undef, %entry ], [ %x, %set ]
  ret i32 %value
}

define i32 @does_not_dominate(i1 %c, i32 %x) {
entry:
  br i1 %c, label %set, label %done
set:
  %y = add i32 %x, 1
  br label %done
done:
  %value = phi i32 [ poison, %entry ], [ %y, %set ]
  ret i32 %value
}

define i32 @select_shields(i1 %c, i32 %x) {
  %value = select i1 %c, i32 undef, i32 %x
  ret i32 %value
}

define i32 @freeze_stays(i32 noundef %x) {
  %sum = add nsw i32 %x, 1
  %frozen = freeze i32 %sum
  ret i32 %frozen
}
