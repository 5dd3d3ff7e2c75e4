source_filename = "a { file"
target triple = "x86_64-unknown-linux-gnu"

module asm "call from_assembly"

$group = comdat any

@0 = private unnamed_addr constant [6 x i8] c"a\22;}\00\FF", align 1
@"odd name" = weak_odr hidden thread_local(initialexec) addrspace(1) global { ptr, <{}> } { ptr @0, <{}> <{}> }, section "s"
@group = linkonce_odr global i32 u0xFF, comdat, align 16, !note !0
@elsewhere = internal externally_initialized global ptr @group
@missing = extern_weak global i8
@other = alias i8, getelementptr (i8, ptr @group, i64 1)
@chosen = ifunc ptr (), ptr @resolver
@llvm.used = appending global [1 x ptr] [ptr @used], section "llvm.metadata"
@used = internal global [0 x i8] []
@in_metadata = internal global i8 0

define internal ptr @resolver() comdat($group) prefix { ptr } { ptr @used } {
  ret ptr dso_local_equivalent @from_assembly
}

define internal { i32, i32 } @from_assembly() align 32 gc "shadow-stack" !note !{} {
  ret { i32, i32 } zeroinitializer
}

declare !note !0 void @declared(i32, ...) unnamed_addr

!named = !{!0, !1}

!0 = !{!"a = b @c"}
!1 = !{ptr @in_metadata}
