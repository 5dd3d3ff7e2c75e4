define i32 @integers(i32 %a, i32 %b, <4 x i32> %lanes) {
entry:
  %add = add nuw nsw i32 %a, -1
  %sub = sub i32 %add, %b
  %mul = mul nsw i32 %sub, 2147483647
  %udiv = udiv exact i32 %mul, 3
  %sdiv = sdiv i32 %udiv, %b
  %urem = urem i32 %sdiv, %b
  %srem = srem i32 %urem, %b
  %shl = shl nuw i32 %srem, 1
  %lshr = lshr exact i32 %shl, 1
  %ashr = ashr i32 %lshr, 1
  %and = and i32 %ashr, 255
  %or = or disjoint i32 %and, 256
  %xor = xor <4 x i32> %lanes, <i32 1, i32 undef, i32 poison, i32 0>
  %less = icmp samesign ult i32 %or, %a
  %each = icmp sge <4 x i32> %xor, zeroinitializer
  %frozen = freeze i1 %less
  %chosen = select i1 %frozen, i32 %a, i32 %b
  %wide = add i128 170141183460469231731687303715884105727, -170141183460469231731687303715884105728
  ret i32 %chosen
}

define void @floats(float %x, ptr %p) {
  %1 = fadd fast float %x, 1.500000e+00
  %2 = fsub nnan ninf float %1, -0.000000e+00
  %3 = fmul reassoc nsz arcp contract afn float %2, 0x3FB99999A0000000
  %4 = fdiv float %3, 0x7FF0000000000000
  %5 = frem float %4, 0xFFF0000020000000
  %6 = fneg nsz float %5
  %7 = fcmp nnan une float %6, %x
  %8 = fcmp true float %6, %x
  %9 = select nsz i1 %7, float %6, float %x
  store double 1.000000e-300, ptr %p, align 8
  store half 0xH3C00, ptr %p, align 2
  store bfloat 0xR3F80, ptr %p, align 2
  store x86_fp80 0xK3FFF8000000000000000, ptr %p, align 16
  store fp128 0xL00000000000000013FFF000000000000, ptr %p, align 16
  store ppc_fp128 0xM3FF00000000000000000000000000000, ptr %p, align 16
  ret void
}

define void @casts(i64 %n, double %x, ptr %p) {
  %1 = trunc nuw nsw i64 %n to i7
  %2 = zext nneg i7 %1 to i32
  %3 = sext i7 %1 to i32
  %4 = fptrunc double %x to float
  %5 = fpext contract float %4 to double
  %6 = fptoui double %x to i32
  %7 = fptosi double %x to i32
  %8 = uitofp nneg i32 %6 to float
  %9 = sitofp i32 %7 to float
  %10 = ptrtoint ptr %p to i64
  %11 = ptrtoaddr ptr %p to i64
  %12 = inttoptr i64 %n to ptr
  %13 = bitcast i64 %n to <2 x float>
  %14 = addrspacecast ptr %p to ptr addrspace(3)
  ret void
}

define <2 x i8> @composites(<4 x i8> %v, { i8, [2 x i16] } %s, <vscale x 2 x i64> %scalable) {
  %lane = extractelement <4 x i8> %v, i64 3
  %with = insertelement <4 x i8> %v, i8 %lane, i32 0
  %pair = shufflevector <4 x i8> %with, <4 x i8> splat (i8 7), <2 x i32> <i32 7, i32 poison>
  %part = extractvalue { i8, [2 x i16] } %s, 1, 0
  %whole = insertvalue { i8, [2 x i16] } { i8 1, [2 x i16] [i16 2, i16 3] }, i16 %part, 1, 1
  %sum = add <vscale x 2 x i64> %scalable, splat (i64 1)
  ret <2 x i8> %pair
}
