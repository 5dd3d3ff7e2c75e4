; passes: mem2reg
; not: #dbg_declare
; count 3: #dbg_value
define i32 @f(i1 %c) !dbg !3 {
entry:
  %v = alloca i32
    #dbg_declare(ptr %v, !4, !DIExpression(), !6)
  store i32 1, ptr %v
  br i1 %c, label %set, label %join
set:
  store i32 2, ptr %v
  br label %join
join:
  %result = load i32, ptr %v
  ret i32 %result
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C99, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "f.c", directory: "")
!3 = distinct !DISubprogram(name: "f", file: !2, spFlags: DISPFlagDefinition, unit: !1)
!4 = !DILocalVariable(name: "v", scope: !3, type: !5)
!5 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!6 = !DILocation(line: 1, scope: !3)
