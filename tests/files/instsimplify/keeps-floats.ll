; passes: instsimplify
; unchanged
declare void @use(float, float, float, float)

define void @not_allowed(float %x) {
  %sum = fadd float %x, 0.0
  %product = fmul nsz float %x, 0.0
  %gap = fsub float %x, %x
  %nan = fdiv float 0.0, 0.0
  call void @use(float %sum, float %product, float %gap, float %nan)
  ret void
}

define float @flushes(float %x) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %tiny = fmul float 0x3810000000000000, 0.25
  %same = fmul float %x, 1.0
  %sum = fadd float %tiny, %same
  ret float %sum
}
