define i32 @callee(ptr %p) alwaysinline !dbg !4 {
entry:
  %slot = alloca i32, align 4, !DIAssignID !20
    #dbg_assign(i32 poison, !7, !DIExpression(), !20, ptr %slot, !DIExpression(), !8)
  br label %again, !dbg !8

again:
    #dbg_label(!21, !8)
  %x = load volatile i32, ptr %p, align 4, !dbg !DILocation(line: 3, scope: !4)
    #dbg_value(!DIArgList(i32 %x, i32 1), !7, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), !8)
  store volatile i32 %x, ptr %slot, align 4, !dbg !22
  %more = icmp eq i32 %x, 0, !dbg !8
  br i1 %more, label %again, label %done, !dbg !8, !llvm.loop !9

done:
    #dbg_value(!{}, !7, !DIExpression(), !8)
  ret i32 %x, !dbg !8
}

define i32 @caller(ptr %p) !dbg !11 {
  %pair = alloca { i32, i32 }, align 4
    #dbg_declare(ptr %pair, !12, !DIExpression(), !15)
  %first = call i32 @callee(ptr %p), !dbg !15
  store i32 %first, ptr %pair, align 4, !dbg !15
  %second = call i32 @callee(ptr %p), !dbg !15
  %field = getelementptr i8, ptr %pair, i64 4
  store i32 %second, ptr %field, align 4, !dbg !15
  %a = load i32, ptr %pair, align 4
  %b = load i32, ptr %field, align 4
  %sum = add i32 %a, %b
  ret i32 %sum, !dbg !15
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "callee", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!5 = distinct !DISubprogram(name: "earlier", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!6 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!7 = !DILocalVariable(name: "x", scope: !4, file: !1, type: !6)
!8 = !DILocation(line: 2, column: 5, scope: !4)
!9 = distinct !{!9, !8, !10}
!10 = !{!"llvm.loop.mustprogress"}
!11 = distinct !DISubprogram(name: "caller", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!12 = !DILocalVariable(name: "pair", scope: !11, file: !1, type: !13)
!13 = !DIDerivedType(tag: DW_TAG_typedef, name: "pair", baseType: !14)
!14 = !DICompositeType(tag: DW_TAG_structure_type, size: 64, elements: !{})
!15 = !DILocation(line: 9, scope: !11)
!20 = distinct !DIAssignID()
!21 = !DILabel(scope: !4, name: "again", file: !1, line: 2)
!22 = !DILocation(line: 30, scope: !5, inlinedAt: !23)
!23 = distinct !DILocation(line: 4, scope: !4)
