; A kernel with one of each thing that the report tells of.
target triple = "nvptx64-nvidia-cuda"
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare void @llvm.nvvm.barrier0()

define internal i32 @mix(i32 %x) alwaysinline {
  %scaled = mul i32 %x, %x
  %mixed = xor i32 %scaled, 5
  ret i32 %mixed
}

define ptx_kernel void @sum(ptr %out, ptr %factor, i32 %n) !dbg !4 {
entry:
  %history = alloca [8 x i32]
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %group = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %is_first = icmp eq i32 %group, 0
  br i1 %is_first, label %first, label %loop
first:
  call void @llvm.nvvm.barrier0()
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ 0, %first ], [ %next, %loop ]
  %scale = load i32, ptr %factor, !dbg !5
  %value = call i32 @mix(i32 %scale), !dbg !5
  %slot = getelementptr i32, ptr %history, i32 %i, !dbg !6
  store i32 %value, ptr %slot, !dbg !6
  %old = load i32, ptr %history
  store i32 %old, ptr %out, !dbg !7
  call void @llvm.nvvm.barrier0(), !dbg !8
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %thread
  br i1 %more, label %loop, label %done, !dbg !9, !llvm.loop !10
done:
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "sum.cu", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "sum", file: !1, line: 1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DILocation(line: 5, scope: !4)
!6 = !DILocation(line: 6, scope: !4)
!7 = !DILocation(line: 7, scope: !4)
!8 = !DILocation(line: 8, scope: !4)
!9 = !DILocation(line: 9, scope: !4)
!10 = distinct !{!10, !11}
!11 = !{!"llvm.loop.unroll.full"}
