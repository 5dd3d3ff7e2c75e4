; A sanitizer sees a load even if its value is unused.
; passes: simplifycfg
; unchanged
@flag = global i32 0, align 4

define i32 @watched(i1 %wanted) sanitize_memory {
entry:
  br i1 %wanted, label %read, label %join
read:
  %value = load i32, ptr @flag, align 4
  br label %join
join:
  %result = phi i32 [ %value, %read ], [ 0, %entry ]
  ret i32 %result
}
