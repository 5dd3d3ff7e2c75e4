; A return stays after a call that ends the frame.
; passes: simplifycfg
; unchanged

declare i32 @llvm.experimental.deoptimize.i32(...)

define i32 @f(i32 %x) {
entry:
  switch i32 %x, label %plain [ i32 0, label %tail  i32 1, label %leave ]
tail:
  %t = musttail call i32 @f(i32 2)
  ret i32 %t
leave:
  %d = call i32 (...) @llvm.experimental.deoptimize.i32() [ "deopt"() ]
  ret i32 %d
plain:
  ret i32 0
}
