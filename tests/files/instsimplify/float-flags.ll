; passes: instsimplify
declare void @use(float, float, float, float)

; check: call void @use(float %x, float %x, float 0.000000e+00, float 0.000000e+00)
define void @allowed(float %x) {
  %exact = fadd float %x, -0.0
  %sum = fadd nsz float %x, 0.0
  %product = fmul nnan nsz float %x, 0.0
  %gap = fsub nnan float %x, %x
  call void @use(float %exact, float %sum, float %product, float %gap)
  ret void
}
