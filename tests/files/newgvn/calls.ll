; passes: newgvn
; count 1: call i32 @pure
; count 2: call i32 @peek
; count 2: call ptr @fresh
; count 2: call i32 @vote
declare i32 @pure(i32) nounwind willreturn memory(none)
declare i32 @peek(ptr) nounwind willreturn memory(argmem: read)
declare noalias ptr @fresh() nounwind willreturn memory(none)
declare i32 @vote(i32) convergent nounwind willreturn memory(none)
declare void @use(...) memory(inaccessiblemem: write)

define void @f(ptr %p, i32 %x, i1 %c) convergent {
entry:
  %a = call i32 @pure(i32 %x)
  %b = call i32 @peek(ptr %p)
  %b2 = call i32 @peek(ptr %p)
  store i32 0, ptr %p
  %b3 = call i32 @peek(ptr %p)
  %m = call ptr @fresh()
  %n = call ptr @fresh()
  %all = call i32 @vote(i32 %x)
  %all2 = call i32 @vote(i32 %x)
  call void (...) @use(i32 %a, i32 %b, i32 %b2, i32 %b3, ptr %m, ptr %n, i32 %all, i32 %all2)
  br i1 %c, label %some, label %done
some:
  %a2 = call i32 @pure(i32 %x)
  %few = call i32 @vote(i32 %x)
  call void (...) @use(i32 %a2, i32 %few)
  br label %done
done:
  ret void
}
