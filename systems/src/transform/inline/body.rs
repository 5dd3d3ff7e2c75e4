//! What a caller needs to know about a callee, found once for all its calls.

use super::graph::Node;
use crate::analysis::Constructs;
use kernmill_engine::{
    Block, Effects, Flags, Function, FunctionTraits, Inst, InstData, Op, Payload, Type, TypeTraits, Value,
};
use smallvec::SmallVec;

/// A call that is to be inlined.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub call: Inst,
    pub callee: Node,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Default)]
    pub(super) struct Shape: u8 {
        /// Some block neither returns nor leads on.
        const HAS_DEAD_END = 1;
        const HAS_CYCLE = 1 << 1;
        const HAS_PADS = 1 << 2;
        const HAS_MUST_TAIL_CALL = 1 << 3;
        const HAS_NO_DUPLICATE_CALL = 1 << 4;
        const HAS_CONVERGENT_CALL = 1 << 5;
    }
}

/// A function's measures as they will be once its sites are inlined.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub size: usize,
    /// How deep its constructs nest.
    pub depth: u32,
    /// How deep its inlined calls nest.
    pub frames: u32,
    pub shape: Shape,
}

pub(super) struct Body {
    /// The blocks in structural order.
    pub order: Vec<Block>,
    pub extent: Extent,
    /// The calls that are still to be inlined, in each block from first to last.
    pub sites: Vec<Site>,
    /// What the landing pads catch, if all agree and no site is left.
    pub clauses: Option<Clauses>,
}

#[derive(PartialEq, Eq)]
pub(super) struct Clauses(Type, Payload, SmallVec<[Value; 4]>);

impl Clauses {
    pub fn of(function: &Function, pad: Inst) -> Self {
        let InstData { ty, payload, .. } = function.data(pad);
        Self(ty, payload, function.operand_list(pad))
    }
}

impl Body {
    /// `None` if the function can be inlined nowhere.
    pub fn of(function: &Function, constructs: Constructs) -> Option<Self> {
        let mut shape = Shape::empty();
        shape.set(Shape::HAS_CYCLE, constructs.has_cycle(function));
        let (mut clauses, mut pads_agree) = (None, true);
        let matters = |op| {
            use Op::*;
            matches!(op, Alloca | Call | Invoke | Opaque | Unreachable | OpaqueTerminator | LandingPad | FuncletPad)
        };
        for inst in function.insts_where(matters) {
            shape |= shape_of(function, inst)?;
            if function.op(inst) == Op::LandingPad {
                pads_agree &=
                    *clauses.get_or_insert_with(|| Clauses::of(function, inst)) == Clauses::of(function, inst);
            }
        }
        let has_identity = function.blocks().any(|block| function.is_address_taken(block));
        let extent = Extent { size: function.inst_count(), depth: constructs.max_depth(), frames: 0, shape };
        let body =
            Self { order: constructs.into_order(), extent, sites: Vec::new(), clauses: clauses.filter(|_| pads_agree) };
        (!has_identity && !function.traits().contains(FunctionTraits::NEEDS_OWN_FRAME)).then_some(body)
    }
}

/// `None` if the instruction ties the body to its own frame.
fn shape_of(function: &Function, inst: Inst) -> Option<Shape> {
    match function.op(inst) {
        Op::Alloca if function.flags(inst).contains(Flags::SPECIAL_SLOT) => None,
        Op::Alloca => is_static_variable(function, inst).then_some(Shape::empty()),
        Op::FuncletPad => None,
        Op::LandingPad => Some(Shape::HAS_PADS),
        Op::Unreachable => Some(Shape::HAS_DEAD_END),
        Op::OpaqueTerminator => {
            // Without constructs, it is a computed jump or part of a funclet.
            let ends_invocation = function.successors(function.block_of(inst)).is_empty();
            (ends_invocation && function.pool.target().is_structured).then_some(Shape::HAS_DEAD_END)
        }
        _ => {
            let effects = function.effects(inst);
            let mut shape = Shape::empty();
            shape.set(Shape::HAS_MUST_TAIL_CALL, function.flags(inst).contains(Flags::MUST_TAIL));
            shape.set(Shape::HAS_NO_DUPLICATE_CALL, effects.contains(Effects::NO_DUPLICATE));
            shape.set(Shape::HAS_CONVERGENT_CALL, effects.contains(Effects::LANE_DEPENDENT));
            // Convergence tokens tie a body to the call that entered it.
            let is_tied = has_convergence_token(function, inst) || effects.contains(Effects::RETURNS_TWICE);
            (!is_tied).then_some(shape)
        }
    }
}

/// Whether a call may make or take one.
pub(super) fn has_convergence_token(function: &Function, call: Inst) -> bool {
    let makes_token = function.pool.type_traits(function.ty(call)).contains(TypeTraits::TOKEN);
    (makes_token || function.has_bundles(call)) && function.effects(call).contains(Effects::LANE_DEPENDENT)
}

/// Whether the instruction is a variable that exists once per call.
pub(super) fn is_static_variable(function: &Function, inst: Inst) -> bool {
    function.op(inst) == Op::Alloca
        && function.block_of(inst) == Block::ENTRY
        && function.operands(inst).all(Value::is_const)
}
