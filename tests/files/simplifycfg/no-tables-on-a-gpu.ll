; A global in address space 0 is not valid here.
; passes: simplifycfg<switch-to-lookup>
; not: load
; check: switch
target triple = "amdgcn-amd-amdhsa"

define i32 @f(i32 %x) {
entry:
  switch i32 %x, label %join [ i32 0, label %a i32 1, label %b i32 2, label %c ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
join:
  %result = phi i32 [ 0, %entry ], [ 7, %a ], [ 2, %b ], [ 9, %c ]
  ret i32 %result
}
