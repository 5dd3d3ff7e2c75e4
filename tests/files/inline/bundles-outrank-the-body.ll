; passes: inline,dse,adce
; check: define void @observed
; check: store i32 1
; check: call void @empty() [ "deopt"() ]
; check: store i32 2
; check: define void @plain
; not: call
; not: store i32 3
; check: store i32 4
@state = global i32 0

define void @empty() nounwind {
  ret void
}

define void @observed() {
  store i32 1, ptr @state
  call void @empty() [ "deopt"() ]
  store i32 2, ptr @state
  call void @empty() [ "unknown"() ]
  ret void
}

define void @plain() {
  store i32 3, ptr @state
  call void @empty()
  store i32 4, ptr @state
  ret void
}
