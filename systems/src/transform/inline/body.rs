//! What a caller needs to know about a callee, found once for all its calls.

use super::graph::Node;
use super::nesting::Nesting;
use kernmill_engine::{
    Attributes, Block, Effects, Flags, Function, FunctionTraits, Inst, InstData, Op, Payload, Type, Value,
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
        const HAS_FINAL_CALL = 1 << 3;
        const HAS_UNIQUE_CALL = 1 << 4;
    }
}

/// A function's measures as they will be once its sites are inlined.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub size: usize,
    pub depth: u32,
    pub shape: Shape,
}

pub(super) struct Body {
    /// Every definition comes before its uses, those in phis apart.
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
    pub fn of(function: &Function, nesting: Nesting) -> Option<Self> {
        let mut shape = Shape::empty();
        shape.set(Shape::HAS_CYCLE, nesting.has_cycle(function));
        let (mut clauses, mut pads_agree) = (None, true);
        let is_notable = |op| {
            use Op::*;
            matches!(op, Alloca | Call | Invoke | Opaque | Unreachable | OpaqueTerminator | LandingPad | FuncletPad)
        };
        for inst in function.insts_where(is_notable) {
            shape |= shape_of(function, inst)?;
            if function.op(inst) == Op::LandingPad {
                pads_agree &=
                    *clauses.get_or_insert_with(|| Clauses::of(function, inst)) == Clauses::of(function, inst);
            }
        }
        let has_identity = function.blocks().any(|block| function.is_address_taken(block));
        let extent = Extent { size: function.inst_count(), depth: nesting.depth, shape };
        let body = Self { order: nesting.order, extent, sites: Vec::new(), clauses: clauses.filter(|_| pads_agree) };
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
            shape.set(Shape::HAS_FINAL_CALL, function.flags(inst).contains(Flags::MUST_TAIL));
            shape.set(Shape::HAS_UNIQUE_CALL, effects.contains(Effects::NO_DUPLICATE));
            // Convergence tokens tie a body to the call that entered it.
            let has_bundles = function.payload_data(inst).result.attributes.contains(Attributes::HAS_BUNDLES);
            let follows_token = has_bundles && effects.contains(Effects::LANE_DEPENDENT);
            (!follows_token && !effects.contains(Effects::RETURNS_TWICE)).then_some(shape)
        }
    }
}

/// Whether the instruction is a variable that exists once per call.
pub(super) fn is_static_variable(function: &Function, inst: Inst) -> bool {
    function.op(inst) == Op::Alloca
        && function.block_of(inst) == Block::ENTRY
        && function.operands(inst).all(Value::is_const)
}
