; passes: inline
; count 0: @asks
; check: define i32 @f
; check: phi i32
; check: call i32 @plain
define internal i32 @asks(i32 %x) alwaysinline {
  %low = icmp slt i32 %x, 0
  br i1 %low, label %early, label %late
early:
  ret i32 0
late:
  ret i32 %x
}

define internal i32 @plain(i32 %x) {
  ret i32 %x
}

define i32 @f(i32 %x) {
  %a = call i32 @asks(i32 %x)
  %b = call i32 @plain(i32 %a)
  ret i32 %b
}
