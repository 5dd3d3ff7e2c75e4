; Small diamonds and triangles become selects. A load that moves loses its promises.
; passes: simplifycfg
; not: br 
; check: select i1 %c, i32 %up, i32 %down
; not: !noundef
; check: select i1 %c, i32 %v, i32 0
; not: br 

define i32 @diamond(i1 %c, i32 %x) {
entry:
  br i1 %c, label %yes, label %no
yes:
  %up = add nsw i32 %x, 1
  br label %end
no:
  %down = sub i32 %x, 1
  br label %end
end:
  %r = phi i32 [ %up, %yes ], [ %down, %no ]
  ret i32 %r
}

define i32 @triangle(i1 %c, ptr align 4 dereferenceable(4) %p) {
entry:
  br i1 %c, label %then, label %end
then:
  %v = load i32, ptr %p, align 4, !noundef !0
  br label %end
end:
  %r = phi i32 [ %v, %then ], [ 0, %entry ]
  ret i32 %r
}

!0 = !{}
