; Both loops lack a preheader, and only the second gets one.
; passes: licm
; count 4: br 
; check: first:
; check: %square = mul
; check: br label %second
define i32 @f(i32 %x, i1 %c) {
entry:
  br i1 %c, label %first, label %second
first:
  br i1 %c, label %first, label %second
second:
  %sum = phi i32 [ 0, %entry ], [ 1, %first ], [ %larger, %second ]
  %square = mul i32 %x, %x
  %larger = add i32 %sum, %square
  br i1 %c, label %second, label %done
done:
  ret i32 %larger
}
