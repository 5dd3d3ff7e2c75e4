declare void @llvm.dbg.declare(metadata, metadata, metadata)
declare void @llvm.dbg.label(metadata)

define i32 @f(i32 %x) !dbg !3 {
  %slot = alloca i32, align 4
  call void @llvm.dbg.declare(metadata ptr %slot, metadata !4, metadata !DIExpression()), !dbg !5
  tail call void @llvm.dbg.label(metadata !6), !dbg !5
  store i32 %x, ptr %slot, align 4, !dbg !5
  %y = load i32, ptr %slot, align 4, !dbg !5
  ret i32 %y, !dbg !5
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocalVariable(name: "x", scope: !3, file: !1, type: !DIBasicType(name: "int", size: 32))
!5 = !DILocation(line: 2, scope: !3)
!6 = !DILabel(scope: !3, name: "start", file: !1, line: 2)
