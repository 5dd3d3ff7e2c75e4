; passes: tile<size=3>,instsimplify,adce
; not: mul
define void @f(ptr %out, i1 %again) {
entry:
  %unused = alloca i32
  store i32 1, ptr %unused
  br label %loop
loop:
  %a = load i32, ptr %unused
  %b = mul i32 %a, 3
  store i32 %b, ptr %unused
  store volatile i32 1, ptr %out
  %c = load i32, ptr %unused
  %d = mul i32 %c, 5
  store i32 %d, ptr %unused
  store volatile i32 2, ptr %out
  br i1 %again, label %loop, label %done
done:
  ret void
}
