//! The `llvm.*` functions. LLVM knows their attributes by name, whatever a declaration lists, and so does this table.
//! One that the table lacks may touch any memory and may depend on other lanes.

use kernmill_engine::{DebugKind, Effects, Intrinsic};

/// Those that passes understand, by the name between `llvm.` and the types. The writer takes the first that fits.
pub const UNDERSTOOD: [(&str, Intrinsic); 43] = {
    use Intrinsic::*;
    [
        ("smin", SMin),
        ("smax", SMax),
        ("umin", UMin),
        ("umax", UMax),
        ("abs", Abs),
        ("sadd.sat", SAddSat),
        ("uadd.sat", UAddSat),
        ("ssub.sat", SSubSat),
        ("usub.sat", USubSat),
        ("sadd.with.overflow", SAddOverflow),
        ("uadd.with.overflow", UAddOverflow),
        ("ssub.with.overflow", SSubOverflow),
        ("usub.with.overflow", USubOverflow),
        ("smul.with.overflow", SMulOverflow),
        ("umul.with.overflow", UMulOverflow),
        ("ctpop", CountOnes),
        ("ctlz", LeadingZeros),
        ("cttz", TrailingZeros),
        ("bswap", ByteSwap),
        ("bitreverse", BitReverse),
        ("fshl", FunnelLeft),
        ("fshr", FunnelRight),
        ("expect", Expect),
        ("vscale", VScale),
        ("fabs", FAbs),
        ("copysign", CopySign),
        ("floor", Floor),
        ("ceil", Ceil),
        ("trunc", FTrunc),
        ("roundeven", RoundEven),
        ("rint", RoundEven),
        ("nearbyint", RoundEven),
        ("minnum", FMin),
        ("minimum", FMin),
        ("maxnum", FMax),
        ("maximum", FMax),
        ("assume", Assume),
        ("memcpy", MemCopy),
        ("memmove", MemMove),
        ("memset", MemSet),
        ("lifetime.start", LifetimeStart),
        ("lifetime.end", LifetimeEnd),
        ("experimental.noalias.scope.decl", ScopeDeclaration),
    ]
};

/// What a call of a function becomes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Call,
    Understood(Intrinsic),
    Debug(DebugKind),
    /// A call that ties the body that it is in to a frame of its own.
    UsesFrame,
}

/// The argument that makes a call volatile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Volatility {
    Never,
    /// The one at this index, unless it is zero.
    Flag(usize),
    LastFlag,
    /// Bit 31 of the last, which is AMDGPU's cache policy.
    CachePolicy,
}

/// Intrinsics with the same attributes.
#[derive(Debug)]
pub struct Family {
    /// Patterns for `fits`, separated by spaces. The longest that fits in any family counts.
    names: &'static str,
    pub attributes: &'static str,
    /// The attributes of the first parameters, where they are pointers.
    pub pointers: &'static [&'static str],
    /// Those that no attribute can say.
    pub effects: Effects,
    pub volatility: Volatility,
    /// The names are whole instruction sets, with too many members to list. A member's declaration tells which memory
    /// it touches, if its type makes that plausible.
    pub is_instruction_set: bool,
}

const PURE: &str = "nounwind willreturn speculatable memory(none)";
const NO_MEMORY: &str = "nounwind willreturn memory(none)";
const READS_ARGUMENTS: &str = "nounwind willreturn memory(argmem: read)";
const WRITES_ARGUMENTS: &str = "nounwind willreturn memory(argmem: write)";
const ARGUMENTS: &str = "nounwind willreturn memory(argmem: readwrite)";
const READ: &str = "nocapture readonly";
const WRITTEN: &str = "nocapture writeonly";

const fn family(names: &'static str, attributes: &'static str, pointers: &'static [&'static str]) -> Family {
    let effects = Effects::empty();
    Family { names, attributes, pointers, effects, volatility: Volatility::Never, is_instruction_set: false }
}

impl Family {
    const fn with(self, effects: Effects) -> Self {
        Self { effects, ..self }
    }

    const fn volatile_by(self, volatility: Volatility) -> Self {
        Self { volatility, ..self }
    }
}

/// It is `nounwind` because only the few that are listed may be invoked, so inlining may not make it an `invoke`.
static UNLISTED: Family = family("", "nounwind convergent", &[]);

static FAMILIES: &[Family] = &[
    family(
        "smin smax umin umax abs sadd.* uadd.* ssub.* usub.* smul.* umul.* sshl.sat ushl.sat scmp ucmp ctpop ctlz cttz \
         bswap bitreverse clmul fshl fshr vscale fabs copysign floor ceil trunc round roundeven rint nearbyint lround \
         llround lrint llrint minnum maxnum minimum maximum minimumnum maximumnum sqrt sin cos tan asin acos atan atan2 \
         sinh cosh tanh sincos sincospi pow powi exp exp2 exp10 log log2 log10 ldexp frexp modf fma fmuladd \
         canonicalize arithmetic.fence is.fpclass fptosi.sat fptoui.sat fptrunc.round ptrmask vector.reduce.* \
         vector.extract vector.insert vector.reverse vector.splice* vector.interleave* vector.deinterleave* \
         experimental.vector.reduce.* experimental.cttz.elts matrix.multiply matrix.transpose get.active.lane.mask \
         objectsize strip.invariant.group type.test public.type.test threadlocal.address dbg.*",
        PURE,
        &[],
    ),
    family(
        "expect expect.with.probability sdiv.fix* udiv.fix* eh.typeid.for donothing convert.* stepvector ssa.copy \
         experimental.stepvector experimental.vector.compress vector.partial.reduce.* vp.* ptrauth.sign* ptrauth.strip",
        NO_MEMORY,
        &[],
    ),
    // Memory.
    family("memcpy* memmove*", ARGUMENTS, &[WRITTEN, READ]).volatile_by(Volatility::LastFlag),
    family("memset* experimental.memset.pattern", WRITES_ARGUMENTS, &[WRITTEN]).volatile_by(Volatility::LastFlag),
    family("matrix.column.major.load", READS_ARGUMENTS, &[READ]).volatile_by(Volatility::Flag(2)),
    family("matrix.column.major.store", WRITES_ARGUMENTS, &["", WRITTEN]).volatile_by(Volatility::Flag(3)),
    family("lifetime.* invariant.start invariant.end", ARGUMENTS, &["nocapture"; 3]),
    family("masked.load masked.expandload vp.load* experimental.vp.strided.load", READS_ARGUMENTS, &[READ]),
    family("load.relative", READS_ARGUMENTS, &[]),
    family(
        "masked.store masked.compressstore vp.store* experimental.vp.strided.store",
        WRITES_ARGUMENTS,
        &["", WRITTEN],
    ),
    family("masked.gather vp.gather*", "nounwind willreturn memory(read)", &[]),
    family("masked.scatter vp.scatter*", "nounwind willreturn memory(write)", &[]),
    family("prefetch", "nounwind willreturn memory(argmem: readwrite, inaccessiblemem: readwrite)", &[READ]),
    family("stacksave stackrestore va_start va_end va_copy", "nounwind willreturn", &[]),
    // Hints, and effects on state that no pointer reaches.
    family(
        "assume sideeffect pseudoprobe fake.use experimental.noalias.scope.decl experimental.constrained.* annotation \
         ptr.annotation var.annotation allow.* experimental.widenable.condition launder.invariant.group",
        "nounwind willreturn memory(inaccessiblemem: readwrite)",
        &[],
    ),
    family("trap ubsantrap", "nounwind noreturn memory(inaccessiblemem: write)", &[]),
    family("read_volatile_register amdgcn.ds.ordered.* bpf.getelementptr.and.*", "nounwind convergent", &[])
        .with(Effects::ORDERED),
    // Those that may be invoked, or may not be moved or copied.
    family("wasm.throw wasm.rethrow experimental.guard", "", &[]),
    family("experimental.deoptimize*", "", &[]).with(Effects::ENDS_FRAME),
    family("eh.sjlj.setjmp", "nounwind returns_twice", &[]),
    family("experimental.convergence.*", "nounwind willreturn convergent memory(none)", &[]).with(Effects::PINNED),
    family(
        "localescape gcroot callbr.* experimental.gc.* coro.* call.preallocated.* codeview.annotation seh.* \
         loop.decrement* set.loop.* start.loop.* test.set.loop.* test.start.loop.* s390.tbegin* ppc.stbcx ppc.sthcx \
         ppc.stwcx ppc.stdcx ppc.darn* ppc.fence ppc.mffsl ppc.readflm",
        "nounwind noduplicate nomerge",
        &[],
    )
    .with(Effects::PINNED),
    family(
        "experimental.gc.statepoint* experimental.patchpoint* coro.resume coro.destroy coro.await.suspend.*",
        "noduplicate nomerge",
        &[],
    )
    .with(Effects::PINNED),
    // GPUs: what one lane computes alone.
    family(
        "amdgcn.workitem.id.* amdgcn.workgroup.id.* amdgcn.dispatch.* amdgcn.implicitarg.ptr amdgcn.queue.ptr \
         amdgcn.kernarg.segment.ptr amdgcn.wavefrontsize amdgcn.make.buffer.rsrc amdgcn.is.shared amdgcn.is.private \
         amdgcn.rcp* amdgcn.rsq* amdgcn.sqrt amdgcn.exp2 amdgcn.log amdgcn.sin amdgcn.cos amdgcn.tanh amdgcn.fract \
         amdgcn.frexp.* amdgcn.ldexp amdgcn.class amdgcn.fmed3 amdgcn.div.* amdgcn.fdiv.fast amdgcn.trig.preop \
         amdgcn.cube* amdgcn.mul.* amdgcn.mulhi.* amdgcn.sbfe amdgcn.ubfe amdgcn.sffbh amdgcn.perm amdgcn.alignbyte \
         amdgcn.fdot* amdgcn.sdot* amdgcn.udot* amdgcn.sudot* amdgcn.cvt.pk* r600.read.* \
         nvvm.read.ptx.sreg.tid.* nvvm.read.ptx.sreg.ntid.* nvvm.read.ptx.sreg.ctaid.* nvvm.read.ptx.sreg.nctaid.* \
         nvvm.read.ptx.sreg.cluster* nvvm.read.ptx.sreg.nclusterid.* nvvm.read.ptx.sreg.lane* \
         nvvm.read.ptx.sreg.warpsize nvvm.add.* nvvm.mul.* nvvm.mul24.* nvvm.mulhi.* nvvm.fma.* nvvm.fmin.* nvvm.fmax.* \
         nvvm.fabs* nvvm.neg.* nvvm.floor.* nvvm.ceil.* nvvm.round.* nvvm.trunc.* nvvm.saturate.* nvvm.sad.* nvvm.prmt* \
         nvvm.idp* nvvm.f2* nvvm.ff2* nvvm.d2* nvvm.i2* nvvm.ui2* nvvm.ll2* nvvm.ull2* nvvm.lohi.i2d nvvm.isspacep.*",
        PURE,
        &[],
    ),
    family(
        "amdgcn.mbcnt.* amdgcn.cvt.f32.* nvvm.div.* nvvm.rcp.* nvvm.sqrt.* nvvm.rsqrt.* nvvm.ex2.* nvvm.lg2.* nvvm.sin.* \
         nvvm.cos.* dx.thread.id* dx.group.id dx.flattened.thread.id.in.group dx.dot* dx.fdot dx.sdot dx.udot dx.cross \
         dx.frac dx.lerp dx.normalize dx.rsqrt dx.saturate dx.step dx.sign dx.nclamp dx.sclamp dx.uclamp dx.imad dx.umad \
         dx.all dx.any spv.thread.id* spv.group.id spv.flattened.thread.id.in.group spv.dot* spv.fdot spv.sdot spv.udot \
         spv.cross spv.frac spv.lerp spv.length spv.distance spv.normalize spv.reflect spv.rsqrt spv.saturate spv.step \
         spv.smoothstep spv.sign spv.nclamp spv.sclamp spv.uclamp spv.all spv.any",
        NO_MEMORY,
        &[],
    ),
    family("nvvm.ldg.global.* nvvm.ldu.global.*", READS_ARGUMENTS, &[READ]),
    family(
        "amdgcn.raw.buffer.load amdgcn.raw.buffer.load.format amdgcn.raw.ptr.buffer.load \
         amdgcn.raw.ptr.buffer.load.format amdgcn.struct.buffer.load amdgcn.struct.buffer.load.format \
         amdgcn.struct.ptr.buffer.load amdgcn.struct.ptr.buffer.load.format amdgcn.image.load.*",
        "nounwind willreturn memory(read)",
        &[],
    )
    .volatile_by(Volatility::CachePolicy),
    family(
        "amdgcn.raw.* amdgcn.struct.* amdgcn.image.* amdgcn.s.buffer.* amdgcn.global.load.lds amdgcn.load.to.lds",
        "nounwind willreturn convergent",
        &[],
    )
    .volatile_by(Volatility::CachePolicy),
    // GPUs: what lanes compute together. Whether a value is constant also depends on the way by which it is reached.
    family(
        "is.constant amdgcn.ballot amdgcn.icmp amdgcn.fcmp amdgcn.readlane amdgcn.readfirstlane amdgcn.writelane \
         amdgcn.permlane* amdgcn.ds.permute amdgcn.ds.bpermute amdgcn.ds.swizzle amdgcn.mov.dpp* amdgcn.update.dpp \
         amdgcn.wave.reduce.* amdgcn.mfma.* amdgcn.smfmac.* amdgcn.wmma.* amdgcn.swmmac.* nvvm.mma.*",
        "nounwind willreturn convergent memory(none)",
        &[],
    ),
    family(
        "nvvm.shfl.* nvvm.vote.* nvvm.match.* nvvm.redux.* nvvm.activemask",
        "nounwind convergent memory(inaccessiblemem: readwrite)",
        &[],
    ),
    family("amdgcn.ds.append amdgcn.ds.consume", "nounwind willreturn convergent memory(argmem: readwrite)", &[])
        .volatile_by(Volatility::LastFlag),
    // The vector instructions of CPUs.
    Family {
        is_instruction_set: true,
        ..family(
            "x86.sse* x86.ssse3.* x86.avx* x86.fma* x86.aesni.* x86.pclmulqdq* x86.bmi.* x86.sha* x86.vcvt* x86.vgf2p8* \
             x86.addcarry.* x86.subborrow.* aarch64.neon.* aarch64.sve.* aarch64.crypto.* aarch64.crc32* arm.neon.* \
             arm.mve.* arm.crc32* ppc.altivec.* ppc.vsx.* loongarch.lsx.* loongarch.lasx.* riscv.v* s390.v*",
            "nounwind",
            &[],
        )
    },
];

/// Whether a name is the pattern followed by types only. A pattern that ends in `*` may be followed by anything.
#[inline]
fn fits(name: &[u8], pattern: impl AsRef<[u8]>) -> bool {
    let pattern = pattern.as_ref();
    if pattern.first() != name.first() {
        return false;
    }
    if let Some(prefix) = pattern.strip_suffix(b"*") {
        return name.starts_with(prefix);
    }
    match name.strip_prefix(pattern) {
        Some([] | b".isVoid") => true,
        // Types have digits, which tells `memcpy.p0` from `memcpy.inline.p0`. A typed pointer may name a struct.
        Some([b'.', b'p', b'0'..=b'9', ..]) => true,
        Some([b'.', types @ ..]) => types.split(|&byte| byte == b'.').all(|ty| ty.iter().any(u8::is_ascii_digit)),
        _ => false,
    }
}

/// Takes a name without `llvm.`.
pub fn family_of(name: &[u8]) -> &'static Family {
    let mut best = &UNLISTED;
    let mut best_length = 0;
    for family in FAMILIES {
        for pattern in family.names.as_bytes().split(|&byte| byte == b' ') {
            if pattern.len() > best_length && fits(name, pattern) {
                best = family;
                best_length = pattern.len();
            }
        }
    }
    best
}

/// Takes a name without `llvm.`.
pub fn role_of(name: &[u8]) -> Role {
    const FRAME_USERS: &str = "va_start localescape returnaddress addressofreturnaddress frameaddress sponentry \
        icall.branch.funnel experimental.deoptimize* experimental.guard gcroot";
    match name {
        b"dbg.declare" => Role::Debug(DebugKind::Declare),
        b"dbg.value" => Role::Debug(DebugKind::Value),
        b"dbg.assign" | b"dbg.label" | b"dbg.addr" => Role::Debug(DebugKind::Other),
        _ if FRAME_USERS.split(' ').any(|stem| fits(name, stem)) => Role::UsesFrame,
        _ => match UNDERSTOOD.iter().find(|(stem, _)| fits(name, stem)) {
            Some(&(_, intrinsic)) => Role::Understood(intrinsic),
            None => Role::Call,
        },
    }
}
