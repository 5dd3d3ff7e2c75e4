; passes: instsimplify
; check: small:
; check: ret i1 true
; check: large:
; check: ret i1 %huge
define i1 @below(i32 %x) {
entry:
  %is_small = icmp ult i32 %x, 10
  br i1 %is_small, label %small, label %large
small:
  %fits = icmp slt i32 %x, 100
  ret i1 %fits
large:
  %huge = icmp ugt i32 %x, 100
  ret i1 %huge
}
