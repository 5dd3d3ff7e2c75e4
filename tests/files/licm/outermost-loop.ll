; passes: licm
; check: entry:
; check: %square = mul
; check: outer:
; check: %row = add
; check: inner:
; check: %cell = add
declare void @use(i32)

define void @f(i32 %x, i1 %c) {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %row, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %cell, %inner ]
  %square = mul i32 %x, %x
  %row = add i32 %square, %i
  %cell = add i32 %row, %j
  call void @use(i32 %cell)
  br i1 %c, label %inner, label %latch
latch:
  br i1 %c, label %outer, label %done
done:
  ret void
}
