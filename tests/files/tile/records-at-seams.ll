; passes: tile<size=3>,instsimplify
; not: undef
; check: ret i32 %p
define i32 @f(i32 %p, ptr %out) !dbg !3 {
  %a = alloca i32
    #dbg_declare(ptr %a, !4, !DIExpression(), !5)
  store i32 %p, ptr %a
  store volatile i32 1, ptr %out
  store volatile i32 2, ptr %out
  store volatile i32 3, ptr %out
  store volatile i32 4, ptr %out
  store volatile i32 5, ptr %out
  %v = load i32, ptr %a
  store volatile i32 6, ptr %out
  store volatile i32 7, ptr %out
  ret i32 %v
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", unit: !0, file: !1, spFlags: DISPFlagDefinition)
!4 = !DILocalVariable(name: "a", scope: !3)
!5 = !DILocation(line: 1, scope: !3)
