//! Which variables can be promoted, and where they are accessed.

use super::Variable;
use crate::Job;
use crate::analysis::Dominators;
use crate::facts::illegal_content;
use kernmill_engine::{
    Block, Buckets, Column, DebugKind, Flags, Function, Id, Inst, Intrinsic, Meaning, Notes, Op, Type, Value,
};

pub(super) struct Facts {
    pub alloca: Inst,
    /// The one type that it is accessed as.
    pub ty: Option<Type>,
    /// The uses that promotion can remove. It needs these to be all.
    simple_uses: usize,
    /// Whether its address is stored somewhere.
    is_held: bool,
    /// The note that its phis get, if all that reads it is of lower precision.
    pub precision: Notes,
    has_precise_load: bool,
    pub is_assigned: bool,
    pub is_promotable: bool,
    /// Whether its type allows a phi.
    pub may_have_phi: bool,
    last_defined_in: Option<Block>,
    last_exposed_in: Option<Block>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Load,
    Store,
    /// The contents become undefined.
    LifetimeStart,
    LifetimeEnd,
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub inst: Inst,
    pub variable: Variable,
    pub role: Role,
}

#[derive(Default)]
pub(super) struct Survey {
    pub variables: Column<Variable, Facts>,
    /// Indexed by the ids from `first_alloca` on.
    by_alloca: Vec<Option<Variable>>,
    first_alloca: usize,
    /// In the dominator tree's preorder.
    pub accesses: Vec<Access>,
    /// For each block in preorder, where its accesses end.
    pub access_ends: Vec<u32>,
    pub defining_blocks: Buckets<Variable, Block>,
    /// The blocks that load the variable before they define it.
    pub exposing_blocks: Buckets<Variable, Block>,
    pub declarations: Buckets<Variable, Inst>,
    /// Whether a resource or pointer may have a phi for now.
    pub joins_resources: bool,
}

impl Survey {
    /// `None` if the entry block has no plain variable.
    pub fn of_candidates(function: &Function) -> Option<Self> {
        let blank = |alloca| Facts {
            alloca,
            ty: None,
            simple_uses: 0,
            is_held: false,
            precision: Notes::NONE,
            has_precise_load: false,
            is_assigned: false,
            is_promotable: false,
            may_have_phi: false,
            last_defined_in: None,
            last_exposed_in: None,
        };
        let variables: Column<Variable, Facts> = super::candidates(function).into_iter().map(blank).collect();
        let (first_alloca, last) =
            (variables.values().first()?.alloca.index(), variables.values().last()?.alloca.index());
        let mut by_alloca = vec![None; last + 1 - first_alloca];
        variables.iter().for_each(|(variable, facts)| by_alloca[facts.alloca.index() - first_alloca] = Some(variable));
        Some(Self { variables, by_alloca, first_alloca, ..Self::default() })
    }

    #[inline]
    fn variable_at(&self, address: Value) -> Option<Variable> {
        *self.by_alloca.get(address.as_inst()?.index().wrapping_sub(self.first_alloca))?
    }

    /// Tells whether any variable can be promoted.
    pub fn find_accesses(&mut self, function: &mut Function, dominators: &Dominators, job: &mut Job) -> bool {
        let uses = self.variables.values().iter().map(|facts| function.use_count(facts.alloca)).sum();
        let (mut defining, mut exposing, mut declarations) =
            (Vec::with_capacity(uses), Vec::with_capacity(uses), Vec::new());
        self.accesses.reserve(uses);
        self.access_ends.reserve(dominators.order().len());
        for &block in dominators.tree().preorder() {
            for inst in function.insts_with_debug(block) {
                let role = match function.op(inst) {
                    Op::Load => Role::Load,
                    Op::Store => Role::Store,
                    Op::Intrinsic(Intrinsic::LifetimeStart) => Role::LifetimeStart,
                    Op::Intrinsic(Intrinsic::LifetimeEnd) => Role::LifetimeEnd,
                    Op::Debug(DebugKind::Declare) => {
                        declarations
                            .extend(self.variable_at(function.operand(inst, 0)).map(|variable| (variable, inst)));
                        continue;
                    }
                    _ => continue,
                };
                let Some(variable) = self.note_use(function, inst, role) else { continue };
                self.accesses.push(Access { inst, variable, role });
                let facts = &mut self.variables[variable];
                if role == Role::LifetimeEnd {
                    continue;
                }
                if facts.last_defined_in == Some(block) {
                    continue;
                }
                if role != Role::Load {
                    facts.last_defined_in = Some(block);
                    defining.push((variable, block));
                } else if facts.last_exposed_in.replace(block) != Some(block) {
                    exposing.push((variable, block));
                }
            }
            self.access_ends.push(self.accesses.len() as u32);
        }
        job.work(function.inst_count());
        for facts in self.variables.values_mut() {
            facts.is_promotable = facts.simple_uses == function.use_count(facts.alloca) && fits(function, facts);
            let pool = &function.pool;
            let is_resource = |ty| illegal_content(pool, ty).is_some() && !pool.is_aggregate(ty);
            facts.may_have_phi =
                facts.ty.is_none_or(|ty| pool.can_phi(ty) || (self.joins_resources && is_resource(ty)));
            if facts.precision != Notes::NONE {
                let is_relaxed = !facts.has_precise_load;
                facts.precision =
                    function.pool.retain_notes(facts.precision, |meaning| is_relaxed && meaning == Meaning::Relaxed);
            }
        }
        if !self.variables.values().iter().any(|facts| facts.is_promotable) {
            return false;
        }
        let count = self.variables.len();
        self.defining_blocks = Buckets::group(count, defining.iter().copied());
        self.exposing_blocks = Buckets::group(count, exposing.iter().copied());
        self.declarations = Buckets::group(count, declarations.iter().copied());
        true
    }

    /// The variable that the instruction accesses, if it does so in a way that allows promotion.
    #[inline]
    fn note_use(&mut self, function: &Function, inst: Inst, role: Role) -> Option<Variable> {
        let stored = (role == Role::Store).then(|| function.operand(inst, 1));
        if let Some(held) = stored.and_then(|value| self.variable_at(value)) {
            self.variables[held].is_held = true;
        }
        let variable = self.variable_at(function.operand(inst, 0))?;
        let facts = &mut self.variables[variable];
        let ty = if role == Role::Load { Some(function.ty(inst)) } else { stored.map(|value| function.type_of(value)) };
        // An atomic access to memory that no other thread can reach is a plain one.
        let flags = function.flags(inst);
        let is_visible = flags.contains(Flags::VOLATILE) || flags & (Flags::ORDERED | Flags::ATOMIC) == Flags::ORDERED;
        if is_visible || ty.is_some_and(|ty| *facts.ty.get_or_insert(ty) != ty) {
            return None;
        }
        // A member of a struct has its precision on its loads only.
        if role == Role::Load {
            match [inst, facts.alloca].into_iter().find(|&marked| function.has_note(marked, Meaning::Relaxed)) {
                Some(marked) => facts.precision = function.notes(marked),
                None => facts.has_precise_load = true,
            }
        }
        facts.simple_uses += 1;
        facts.is_assigned |= stored.is_some();
        Some(variable)
    }

    /// After renaming: whether a variable is left whose address was stored, perhaps in one that is now gone.
    pub fn may_have_freed_others(&self, function: &Function) -> bool {
        let was_held = |facts: &Facts| facts.is_held && !function.is_removed(facts.alloca);
        self.variables.values().iter().any(was_held)
    }
}

/// Whether the accesses stay inside the variable.
fn fits(function: &Function, facts: &Facts) -> bool {
    let (pool, held) = (&function.pool, function.allocated_type(facts.alloca));
    let is_within =
        |ty| pool.layout(ty).zip(pool.layout(held)).is_some_and(|(part, whole)| part.size() <= whole.size());
    facts.ty.is_none_or(|ty| ty == held || (!pool.target().has_typed_memory && is_within(ty)))
}
