; passes: newgvn
; Equal pointers may reach different objects, and a float that equals zero may be negative.
; unchanged
declare void @use(ptr, float)

define void @f(ptr %p, ptr %q, float %x) {
entry:
  %meet = icmp eq ptr %p, %q
  %zero = fcmp oeq float %x, 0.0
  %both = and i1 %meet, %zero
  br i1 %both, label %yes, label %done
yes:
  %a = getelementptr i8, ptr %p, i64 4
  call void @use(ptr %a, float %x)
  %b = getelementptr i8, ptr %q, i64 4
  call void @use(ptr %b, float %x)
  br label %done
done:
  ret void
}
