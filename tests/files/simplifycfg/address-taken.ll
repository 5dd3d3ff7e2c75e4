; A block whose address is taken keeps its identity.
; passes: simplifycfg
; unchanged

define void @f(ptr %p) {
entry:
  store ptr blockaddress(@f, %named), ptr %p
  br label %named
named:
  ret void
}
