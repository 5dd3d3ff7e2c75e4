; for (i = 0; i < 256; i++) out[i] = *factor / 3 + i, as a front end emits it.
; The counter becomes a phi, and the load and the division leave the loop.
define void @scale(ptr noalias %out, ptr noalias align 4 dereferenceable(4) %factor) {
entry:
  %counter = alloca i32, align 4
  store i32 0, ptr %counter, align 4
  br label %test

test:
  %i = load i32, ptr %counter, align 4
  %more = icmp ult i32 %i, 256
  br i1 %more, label %body, label %done

body:
  %whole = load i32, ptr %factor, align 4
  %third = udiv i32 %whole, 3
  %index = load i32, ptr %counter, align 4
  %value = add i32 %third, %index
  %place = getelementptr inbounds i32, ptr %out, i32 %index
  store i32 %value, ptr %place, align 4
  br label %step

step:
  %old = load i32, ptr %counter, align 4
  %new = add i32 %old, 1
  store i32 %new, ptr %counter, align 4
  br label %test

done:
  ret void
}
