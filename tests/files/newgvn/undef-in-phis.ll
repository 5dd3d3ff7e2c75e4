; passes: newgvn
; Only what is there on every path, and is not poison, stands in for undef.
; check: %risky = phi
; check: %late = phi
; check: call void @use(i32 %risky, i32 %safe, i32 %x, i32 %late)
declare void @use(i32, i32, i32, i32)
declare noundef i32 @get()

define void @f(i1 %c, i32 %x, i32 noundef %safe) {
entry:
  br i1 %c, label %set, label %join
set:
  %got = call noundef i32 @get()
  br label %join
join:
  %risky = phi i32 [ undef, %entry ], [ %x, %set ]
  %filled = phi i32 [ undef, %entry ], [ %safe, %set ]
  %free = phi i32 [ poison, %entry ], [ %x, %set ]
  %late = phi i32 [ undef, %entry ], [ %got, %set ]
  call void @use(i32 %risky, i32 %filled, i32 %free, i32 %late)
  ret void
}
