; A select of 32 words would cost more than the branch.
; passes: simplifycfg
; not: select
; check: phi
target triple = "amdgcn--"
define <32 x i32> @f(<32 x i32> %x, i1 %c) {
entry:
  br i1 %c, label %arm, label %end
arm:
  %y = add <32 x i32> %x, %x
  br label %end
end:
  %z = phi <32 x i32> [ %x, %entry ], [ %y, %arm ]
  ret <32 x i32> %z
}
