; passes: inline
; count 2: = distinct !DILocation
; check: inlinedAt
define internal i32 @callee(i32 %x) alwaysinline !dbg !3 {
  %y = mul i32 %x, %x, !dbg !5
  ret i32 %y, !dbg !5
}

define i32 @f(i32 %x) !dbg !4 {
  %a = call i32 @callee(i32 %x), !dbg !6
  %b = call i32 @callee(i32 %a), !dbg !6
  ret i32 %b, !dbg !6
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "callee", file: !1, spFlags: DISPFlagDefinition, unit: !0)
!4 = distinct !DISubprogram(name: "f", file: !1, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DILocation(line: 2, scope: !3)
!6 = !DILocation(line: 6, scope: !4)
