; The loop runs once, but its token must stay the first convergent operation of its block.
; passes: simplifycfg
; check: call token @llvm.experimental.convergence.anchor()
; check: br label %header
; check: call token @llvm.experimental.convergence.loop()
; not: br i1
declare token @llvm.experimental.convergence.anchor() convergent
declare token @llvm.experimental.convergence.loop() convergent
declare void @barrier() convergent

define void @f() convergent {
entry:
  %outer = call token @llvm.experimental.convergence.anchor()
  br label %header
header:
  %inner = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %outer) ]
  call void @barrier() [ "convergencectrl"(token %inner) ]
  br i1 true, label %exit, label %header
exit:
  ret void
}
