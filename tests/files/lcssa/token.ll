; A token passes through no phi.
; passes: lcssa
; unchanged

declare i32 @ballot(i1) convergent nounwind willreturn speculatable memory(none)

declare token @llvm.experimental.convergence.anchor()

define void @f(i1 %c) convergent {
entry:
  br label %loop
loop:
  %lanes = call token @llvm.experimental.convergence.anchor()
  br i1 %c, label %loop, label %end
end:
  %votes = call i32 @ballot(i1 %c) [ "convergencectrl"(token %lanes) ]
  ret void
}
