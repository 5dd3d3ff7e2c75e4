; A select of eight words would hold more registers than the branch.
; passes: simplifycfg
; not: select
; check: phi
target triple = "amdgcn--"
define <8 x i32> @f(<8 x i32> %x, i1 %c) {
entry:
  br i1 %c, label %arm, label %end
arm:
  %y = add <8 x i32> %x, %x
  br label %end
end:
  %z = phi <8 x i32> [ %x, %entry ], [ %y, %arm ]
  ret <8 x i32> %z
}
