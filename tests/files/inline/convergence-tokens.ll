; passes: inline
; unchanged
declare token @llvm.experimental.convergence.entry()
declare void @vote() convergent

define internal void @enters() alwaysinline convergent {
  %unused = call token @llvm.experimental.convergence.entry()
  ret void
}

define void @uncontrolled() alwaysinline {
  call void @vote()
  ret void
}

define void @first() convergent {
  call void @enters()
  ret void
}

define void @second() convergent {
  %token = call token @llvm.experimental.convergence.entry()
  call void @vote() [ "convergencectrl"(token %token) ]
  call void @uncontrolled()
  ret void
}
