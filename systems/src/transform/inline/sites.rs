//! Which calls of a function are inlined.

use super::MAX_DEPTH;
use super::body::{Body, Clauses, Extent, Shape, Site, has_convergence_token};
use super::schedule::Callees;
use crate::analysis::{Constructs, RegionData};
use kernmill_engine::{Attributes, Const, Flags, Function, FunctionTraits, Global, Inst, Op, TypeKind};

/// The callee, if the call should be inlined as far as the call and the callee's declaration tell.
pub(super) fn wanted_callee(caller: &Function, call: Inst) -> Option<Global> {
    let global = caller.callee(call)?;
    let (callee, payload) = (caller.pool.global(global), caller.payload_data(call));
    let target = caller.pool.target();
    let (site, by_default) = (payload.result.attributes, target.inlines_by_default);
    let asks = callee.traits.contains(FunctionTraits::ALWAYS_INLINE) || site.contains(Attributes::ALWAYS_INLINE);
    if !asks && !by_default {
        return None;
    }
    let forbids = callee.traits.contains(FunctionTraits::NO_INLINE)
        || site.intersects(Attributes::NO_INLINE | Attributes::HAS_BUNDLES)
        || payload.arguments.iter().zip(caller.operands(call)).any(|(facts, argument)| {
            let is_local = || caller.pool.address_space(caller.type_of(argument)) == Some(target.layout.local_space);
            facts.attributes.contains(Attributes::SPECIAL) || (facts.by_value.is_some() && !is_local())
        });
    // Where calls are inlined by default, modes belong to the entry point and hold for all that it calls.
    let modes = FunctionTraits::NULL_IS_VALID
        | FunctionTraits::STRICT_FLOATS
        | FunctionTraits::FLUSHES_DENORMALS
        | FunctionTraits::ASYNC_UNWIND;
    let agrees = callee.inline_terms.allow_inlining_into(caller.pool.global(caller.global()).inline_terms)
        && (by_default || callee.traits & modes == caller.traits() & modes);
    (!forbids && agrees && callee.linkage.is_definitive() && payload.ty == Some(callee.ty)).then_some(global)
}

/// The calls to inline in one function, and what comes of it.
pub(super) struct Plan {
    pub sites: Vec<Site>,
    /// Of the inlined code alone.
    pub extent: Extent,
    pub personality: Option<Const>,
    pub refused: usize,
    /// Whether the caller has convergence tokens, once that was asked.
    has_tokens: Option<bool>,
}

impl Plan {
    pub fn new(caller: &Function, constructs: &Constructs, callees: &Callees) -> Self {
        let personality = caller.pool.global(caller.global()).personality;
        let mut plan = Self { sites: Vec::new(), extent: Extent::default(), personality, refused: 0, has_tokens: None };
        for &block in constructs.order() {
            for call in caller.insts(block).filter(|&inst| matches!(caller.op(inst), Op::Call | Op::Invoke)) {
                let Some(global) = wanted_callee(caller, call) else { continue };
                // A call in a header ends up inside its construct, but before its continue target.
                let outer = constructs.around(block).and_then(|outer| constructs[outer].innermost_continue);
                let region = &RegionData { innermost_continue: outer, ..constructs[constructs.inside(block)] };
                match callees.offer(global).filter(|(_, body)| plan.accepts(caller, call, region, global, body)) {
                    Some((callee, body)) => plan.add(Site { call, callee }, region, body.extent),
                    None => plan.refused += 1,
                }
            }
        }
        plan
    }

    fn add(&mut self, site: Site, region: &RegionData, inlined: Extent) {
        self.sites.push(site);
        self.extent.size += inlined.size;
        self.extent.frames = self.extent.frames.max(inlined.frames + 1);
        self.extent.depth = self.extent.depth.max(region.depth + inlined.depth);
        self.extent.shape |= inlined.shape - Shape::HAS_MUST_TAIL_CALL;
    }

    /// If so, it takes on the personality that the callee needs.
    fn accepts(&mut self, caller: &Function, call: Inst, region: &RegionData, global: Global, body: &Body) -> bool {
        let (callee, shape) = (caller.pool.global(global), body.extent.shape);
        // The back edge would no longer post-dominate the continue target.
        let breaks_loop = region.innermost_continue.is_some() && shape.contains(Shape::HAS_DEAD_END);
        let is_too_deep = region.depth + body.extent.depth > MAX_DEPTH;
        let may_be_endless = shape.contains(Shape::HAS_CYCLE) && !callee.traits.contains(FunctionTraits::MUST_PROGRESS);
        let loses_loop = may_be_endless && caller.traits().contains(FunctionTraits::MUST_PROGRESS);
        let is_variadic = matches!(caller.pool.type_kind(callee.ty), TypeKind::Function { variadic: true, .. });
        let needs_tail_call = is_variadic || caller.flags(call).contains(Flags::MUST_TAIL);
        if breaks_loop || is_too_deep || loses_loop || (needs_tail_call && shape.contains(Shape::HAS_MUST_TAIL_CALL)) {
            return false;
        }
        // Either all convergent calls of a function have tokens, or none has.
        if shape.contains(Shape::HAS_CONVERGENT_CALL) && *self.has_tokens.get_or_insert_with(|| has_tokens(caller)) {
            return false;
        }
        if caller.op(call) == Op::Invoke && has_too_many_unwind_phis(caller, call, body) {
            return false;
        }
        if !shape.contains(Shape::HAS_PADS) {
            return true;
        }
        let agrees = self.personality.is_none_or(|own| callee.personality == Some(own));
        let is_accepted = agrees && (caller.op(call) == Op::Call || catches_alike(caller, call, body));
        if is_accepted {
            self.personality = callee.personality;
        }
        is_accepted
    }
}

fn has_tokens(function: &Function) -> bool {
    function.insts_where(|op| op == Op::Call).any(|call| has_convergence_token(function, call))
}

/// Each call in the body may give an operand to each phi of the invoke's handler.
fn has_too_many_unwind_phis(caller: &Function, invoke: Inst, body: &Body) -> bool {
    const MANY: usize = 64;
    body.extent.size > MANY && caller.phis(caller.successor(caller.block_of(invoke), 1)).nth(MANY).is_some()
}

/// Whether the callee's pads already stop for every exception that the invoke's pad stops for.
fn catches_alike(caller: &Function, invoke: Inst, body: &Body) -> bool {
    let first = caller.body(caller.successor(caller.block_of(invoke), 1)).next();
    first.is_some_and(|pad| caller.op(pad) == Op::LandingPad && body.clauses == Some(Clauses::of(caller, pad)))
}
