//! The `llvm.*` functions. LLVM knows their attributes by name, whatever a declaration lists, and so does this table.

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

pub struct Family {
    /// Separated by spaces. Each also covers the names that continue it after a dot; the longest counts.
    names: &'static str,
    pub attributes: &'static str,
    /// The attributes of the first parameters, where they are pointers.
    pub pointers: &'static [&'static str],
    pub effects: Effects,
}

const PURE: &str = "nounwind willreturn speculatable memory(none)";
const ARGUMENTS: &str = "nounwind willreturn memory(argmem: readwrite)";
const READ: &str = "nocapture readonly";
const WRITTEN: &str = "nocapture writeonly";

const fn family(names: &'static str, attributes: &'static str, pointers: &'static [&'static str]) -> Family {
    Family { names, attributes, pointers, effects: Effects::empty() }
}

const FAMILIES: &[Family] = &[
    family(
        "smin smax umin umax abs sadd uadd ssub usub smul umul sshl ushl scmp ucmp ctpop ctlz cttz bswap bitreverse \
         fshl fshr vscale fabs copysign floor ceil trunc round roundeven rint nearbyint lround llround lrint llrint \
         minnum maxnum minimum maximum minimumnum maximumnum sqrt sin cos tan asin acos atan atan2 sinh cosh tanh \
         sincos pow powi exp exp2 exp10 log log2 log10 ldexp frexp modf fma fmuladd canonicalize is.fpclass fptosi.sat \
         fptoui.sat ptrmask vector.reduce vector.extract vector.insert vector.reverse vector.splice stepvector \
         objectsize strip.invariant.group type.test threadlocal.address dbg amdgcn.workitem.id amdgcn.workgroup.id",
        PURE,
        &[],
    ),
    family(
        "expect is.constant sdiv.fix udiv.fix eh.typeid.for donothing get.active.lane.mask convert",
        "nounwind willreturn memory(none)",
        &[],
    ),
    family("memcpy memmove", ARGUMENTS, &[WRITTEN, READ]),
    family("memset experimental.memset.pattern", "nounwind willreturn memory(argmem: write)", &[WRITTEN]),
    family("lifetime invariant.start invariant.end", ARGUMENTS, &["nocapture"; 3]),
    family("masked.load masked.expandload vp.load", "nounwind willreturn memory(argmem: read)", &[READ]),
    family("masked.store masked.compressstore vp.store", "nounwind willreturn memory(argmem: write)", &["", WRITTEN]),
    family("masked.gather vp.gather", "nounwind willreturn memory(read)", &[]),
    family("masked.scatter vp.scatter", "nounwind willreturn memory(write)", &[]),
    family(
        "assume sideeffect pseudoprobe experimental.noalias.scope.decl experimental.constrained annotation \
         ptr.annotation var.annotation allow.runtime.check allow.ubsan.check experimental.widenable.condition \
         launder.invariant.group",
        "nounwind willreturn memory(inaccessiblemem: readwrite)",
        &[],
    ),
    family("prefetch", "nounwind willreturn memory(argmem: readwrite, inaccessiblemem: readwrite)", &[READ]),
    family("stacksave stackrestore va_start va_end va_copy", "nounwind willreturn", &[]),
    family("trap ubsantrap", "nounwind noreturn memory(inaccessiblemem: write)", &[]),
    Family {
        effects: Effects::PINNED,
        ..family("experimental.convergence", "nounwind willreturn convergent memory(none)", &[])
    },
    Family { effects: Effects::ENDS_FRAME, ..family("experimental.deoptimize", "", &[]) },
    Family {
        effects: Effects::PINNED.union(Effects::NO_DUPLICATE).union(Effects::NO_MERGE),
        ..family("localescape gcroot callbr.landingpad experimental.gc coro call.preallocated", "", &[])
    },
];

/// How much of the name a prefix covers, if it ends at a dot.
fn covered(name: &[u8], prefix: &str) -> Option<usize> {
    matches!(name.strip_prefix(prefix.as_bytes())?, [] | [b'.', ..]).then_some(prefix.len())
}

/// Takes a name without `llvm.`.
pub fn family_of(name: &[u8]) -> Option<&'static Family> {
    let longest = |family: &Family| family.names.split(' ').filter_map(|prefix| covered(name, prefix)).max();
    FAMILIES
        .iter()
        .filter_map(|family| Some((longest(family)?, family)))
        .max_by_key(|found| found.0)
        .map(|found| found.1)
}

/// Takes a name without `llvm.`.
pub fn role_of(name: &[u8]) -> Role {
    const FRAME_USERS: &str = "va_start localescape returnaddress addressofreturnaddress frameaddress sponentry \
        icall.branch.funnel experimental.deoptimize gcroot";
    // Types have digits, which tells `memcpy.p0` from `memcpy.inline.p0`.
    let is_type = |part: &[u8]| part.is_empty() || part.iter().any(u8::is_ascii_digit);
    let is_named = |prefix| covered(name, prefix).is_some_and(|end| name[end..].split(|&b| b == b'.').all(is_type));
    match name {
        b"dbg.declare" => Role::Debug(DebugKind::Declare),
        b"dbg.value" => Role::Debug(DebugKind::Value),
        b"dbg.assign" | b"dbg.label" | b"dbg.addr" => Role::Debug(DebugKind::Other),
        _ if FRAME_USERS.split(' ').any(|prefix| covered(name, prefix).is_some()) => Role::UsesFrame,
        _ => {
            UNDERSTOOD.iter().find(|(prefix, _)| is_named(prefix)).map_or(Role::Call, |found| Role::Understood(found.1))
        }
    }
}
