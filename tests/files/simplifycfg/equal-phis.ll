; Phis that repeat another or have one input go.
; passes: simplifycfg
; count 1: = phi
; check: %a = phi
; check: add i32 %a, %a
; check: mul i32 %sum, %x

declare void @other()

define i32 @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %end
then:
  call void @other()
  br label %end
end:
  %a = phi i32 [ 1, %entry ], [ 2, %then ]
  %b = phi i32 [ 2, %then ], [ 1, %entry ]
  %same = phi i32 [ %x, %entry ], [ %x, %then ]
  %sum = add i32 %a, %b
  %product = mul i32 %sum, %same
  ret i32 %product
}
