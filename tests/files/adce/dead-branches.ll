; passes: adce
; not: icmp
; not: switch
; check: br label %done
; count 1: br label
define i32 @f(i32 %x) {
entry:
  %small = icmp ult i32 %x, 4
  br i1 %small, label %pick, label %done
pick:
  switch i32 %x, label %done [ i32 1, label %one ]
one:
  %unused = mul i32 %x, %x
  br label %done
done:
  %dead = phi i32 [ 0, %entry ], [ 1, %pick ], [ %unused, %one ]
  ret i32 %x
}
