; Neither happens without its option.
; passes: simplifycfg
; unchanged

declare void @use(i32)
declare void @other()

define void @f(i1 %c, i32 %x, ptr %p) {
entry:
  br i1 %c, label %yes, label %no
yes:
  %a = add nsw i32 %x, 1
  store i32 %a, ptr %p
  call void @other()
  br label %end
no:
  %b = add i32 %x, 1
  store i32 %b, ptr %p
  call void @use(i32 %b)
  br label %end
end:
  ret void
}

define void @g(i1 %c, i32 %x, ptr %p) {
entry:
  br i1 %c, label %yes, label %no
yes:
  call void @other()
  %a = mul i32 %x, 3
  store i32 %a, ptr %p
  br label %end
no:
  call void @use(i32 0)
  %b = mul i32 %x, 5
  store i32 %b, ptr %p
  br label %end
end:
  ret void
}
