; The marker clears the newest variable, and the load reads the one before it.
; passes: newgvn
; check: load i8, ptr %previous
define void @f(i1 %again) {
entry:
  br label %loop
loop:
  %previous = phi ptr [ poison, %entry ], [ %slot, %loop ]
  %slot = alloca i8
  call void @llvm.lifetime.start.p0(ptr %slot)
  %byte = load i8, ptr %previous
  call void @use(i8 %byte)
  store i8 1, ptr %slot
  br i1 %again, label %loop, label %done
done:
  ret void
}

declare void @use(i8) memory(inaccessiblemem: readwrite)
declare void @llvm.lifetime.start.p0(ptr)
