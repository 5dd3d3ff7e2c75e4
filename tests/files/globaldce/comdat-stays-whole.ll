; passes: globaldce
; unchanged
$group = comdat any

define linkonce_odr void @used() comdat($group) {
  ret void
}

define linkonce_odr void @partner() comdat($group) {
  ret void
}

define void @root() {
  call void @used()
  ret void
}
