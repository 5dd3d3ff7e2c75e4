//! The walk that gives each load its value, and the pruning of the phis that it did not need.

use super::Variable;
use super::survey::{Access, Role, Survey};
use crate::Job;
use crate::analysis::Dominators;
use crate::facts::fold_phi;
use kernmill_engine::{
    Block, Buckets, Column, DebugKind, Function, Id, IdSet, Inst, InstData, Meter, Notes, Op, Place, Value, entity,
};
use smallvec::SmallVec;

entity! {
    /// The new phis have consecutive instruction ids, and this counts from the first.
    struct NewPhi = "phi";
}

/// Returns how many variables it removed.
pub(super) fn rename(
    function: &mut Function,
    dominators: &Dominators,
    survey: &Survey,
    sites: &[(Block, Variable)],
    job: &mut Job,
) -> usize {
    function.reserve(sites.len(), sites.iter().map(|&(block, _)| function.predecessors(block).len()).sum());
    let by_block = Buckets::group(function.block_bound(), sites.iter().copied());
    let undefined = |ty: Option<_>| ty.map_or(Value::UNSET, |ty| function.pool.undef(ty).into());
    let undefined: Column<Variable, Value> =
        survey.variables.values().iter().map(|facts| facts.ty).map(undefined).collect();
    let mut renamer = Renamer {
        first_phi: function.inst_bound(),
        function,
        survey,
        phis: Column::with_capacity(sites.len()),
        phi_runs: Column::default(),
        current: undefined.clone(),
        undefined,
        undo: Vec::with_capacity(64),
        deferred: Vec::new(),
        meter: job.meter.fork(),
    };
    renamer.create_phis(dominators, &by_block);
    renamer.walk(dominators);
    renamer.remove_trivial_phis(dominators);
    let kept = renamer.settle_deferred();
    renamer.remove_unused_phis();
    let promoted = renamer.remove_variables(&kept);
    job.work(survey.accesses.len());
    promoted
}

struct Renamer<'a> {
    function: &'a mut Function,
    survey: &'a Survey,
    first_phi: usize,
    phis: Column<NewPhi, Variable>,
    /// Each block's new phis: the first and their number. Empty if there are none at all.
    phi_runs: Column<Block, (u32, u32)>,
    undefined: Column<Variable, Value>,
    current: Column<Variable, Value>,
    undo: Vec<(Variable, Value)>,
    /// Accesses to variables whose type no phi may have, which stay until it is known that none needs one.
    /// A load comes with its value.
    deferred: Vec<(Access, Value)>,
    meter: Meter,
}

impl Renamer<'_> {
    #[inline]
    fn inst_of(&self, phi: NewPhi) -> Inst {
        Inst::new(self.first_phi + phi.index())
    }

    #[inline]
    fn as_new_phi(&self, value: Value) -> Option<NewPhi> {
        let index = value.as_inst()?.index().wrapping_sub(self.first_phi);
        (index < self.phis.len()).then(|| NewPhi::new(index))
    }

    #[inline]
    fn phis_in(&self, block: Block) -> impl Iterator<Item = NewPhi> + use<> {
        let (first, count) = self.phi_runs.get(block).copied().unwrap_or_default();
        (first..first + count).map(NewPhi::at)
    }

    fn create_phis(&mut self, dominators: &Dominators, by_block: &Buckets<Block, Variable>) {
        for &block in dominators.order().iter().filter(|&&block| !by_block.of(block).is_empty()) {
            self.phi_runs.grow(self.function.block_bound(), (0, 0));
            self.phi_runs[block] = (self.phis.len() as u32, by_block.of(block).len() as u32);
            for &variable in by_block.of(block).iter().rev() {
                let phi = self.function.add_unset_phi(block, self.function.type_of(self.undefined[variable]));
                self.phis.push(variable);
                if self.survey.joins_resources && !self.function.pool.can_phi(self.function.ty(phi)) {
                    // The payload has the name, which the phi needs if it becomes a variable again.
                    let named = self
                        .function
                        .data(phi)
                        .with_payload(self.function.payload(self.survey.variables[variable].alloca));
                    self.function.rewrite(phi, named, &self.function.operand_list(phi));
                }
                let precision = self.survey.variables[variable].precision;
                if precision != Notes::NONE {
                    self.function.set_notes(phi, precision);
                }
                for slot in 0..self.function.operand_count(phi) {
                    if !dominators.is_reachable(self.function.predecessors(block)[slot].block) {
                        self.function.set_operand(phi, slot, self.undefined[variable]);
                    }
                }
            }
        }
    }

    fn walk(&mut self, dominators: &Dominators) {
        let (tree, survey) = (dominators.tree(), self.survey);
        // For each block on the path from the root: where its subtree ends, and the length of the log before it.
        let mut path: SmallVec<[(usize, usize); 16]> = SmallVec::new();
        let mut next_access = 0;
        for (index, (&block, &end)) in tree.preorder().iter().zip(&survey.access_ends).enumerate() {
            while let Some(&(_, length)) = path.last().filter(|&&(end, _)| end <= index) {
                path.pop();
                self.undo.drain(length..).rev().for_each(|(variable, value)| self.current[variable] = value);
            }
            // A block whose subtree ends with its parent's needs no entry of its own, nor any log if that is the end.
            let subtree_end = tree.subtree(block).end;
            if path.last().map_or(tree.preorder().len(), |&(end, _)| end) != subtree_end {
                path.push((subtree_end, self.undo.len()));
            }
            for phi in self.phis_in(block) {
                self.define(self.phis[phi], self.inst_of(phi).into());
            }
            for &access in &survey.accesses[std::mem::replace(&mut next_access, end as usize)..end as usize] {
                if survey.variables[access.variable].is_promotable {
                    self.visit(access);
                }
            }
            self.feed_successors(block);
            if path.is_empty() {
                self.undo.clear();
            }
        }
    }

    #[inline]
    fn define(&mut self, variable: Variable, value: Value) {
        self.undo.push((variable, std::mem::replace(&mut self.current[variable], value)));
    }

    #[inline]
    fn visit(&mut self, access: Access) {
        let Access { inst, variable, role } = access;
        let value = match role {
            Role::Load | Role::LifetimeEnd => self.current[variable],
            Role::Store => self.function.operand(inst, 1),
            Role::LifetimeStart => self.undefined[variable],
        };
        if matches!(role, Role::Store | Role::LifetimeStart) {
            self.define(variable, value);
        }
        if self.survey.variables[variable].may_have_phi {
            self.eliminate(access, value);
        } else {
            self.deferred.push((access, value));
        }
    }

    #[inline]
    fn eliminate(&mut self, Access { inst, variable, role }: Access, value: Value) {
        if role == Role::Load {
            self.function.replace(inst, value);
            return;
        }
        if role == Role::Store {
            self.record_value(variable, Place::Before(inst), value);
        }
        self.function.remove(inst);
    }

    /// Tells the debugger that the variable now holds the value.
    #[inline]
    fn record_value(&mut self, variable: Variable, place: Place, value: Value) {
        // A variable that is declared over and over would otherwise multiply its records.
        const MOST: usize = 4;
        for &declaration in self.survey.declarations.of(variable).iter().take(MOST) {
            let mut operands = self.function.operand_list(declaration);
            operands[0] = value;
            let record = InstData { op: Op::Debug(DebugKind::Value), ..self.function.data(declaration) };
            self.function.insert(place, record, &operands);
        }
    }

    #[inline]
    fn feed_successors(&mut self, block: Block) {
        for index in 0..if self.phis.is_empty() { 0 } else { self.function.successors(block).len() } {
            let edge = self.function.successors(block)[index];
            for phi in self.phis_in(edge.block) {
                self.function.set_operand(self.inst_of(phi), edge.slot(), self.current[self.phis[phi]]);
                self.meter.count(1);
            }
        }
    }

    /// Phis are in reverse post-order, so only one that depends on a later one through a loop needs another round.
    fn remove_trivial_phis(&mut self, dominators: &Dominators) {
        const ROUNDS: usize = 6;
        for _ in self.meter.rounds(ROUNDS) {
            let mut has_changed = false;
            for phi in self.phis.ids().map(|phi| Inst::new(self.first_phi + phi.index())) {
                if let Some(value) = fold_phi(self.function, dominators, phi) {
                    self.function.replace(phi, value);
                    has_changed = true;
                }
            }
            self.meter.count(self.phis.len());
            if !has_changed {
                break;
            }
        }
    }

    /// Finishes the deferred accesses where that needs no phi, and returns the variables that must stay.
    fn settle_deferred(&mut self) -> IdSet<Variable> {
        let deferred = std::mem::take(&mut self.deferred);
        let needs_phi = |this: &Self, access: Access, value| {
            access.role == Role::Load && this.as_new_phi(this.function.resolve(value)).is_some()
        };
        let stuck = deferred.iter().filter(|&&(access, value)| needs_phi(self, access, value));
        let kept: IdSet<Variable> = stuck.map(|(access, _)| access.variable).collect();
        for (access, value) in deferred {
            if !kept.contains(access.variable) || (access.role == Role::Load && !needs_phi(self, access, value)) {
                self.eliminate(access, value);
            }
        }
        kept
    }

    fn remove_unused_phis(&mut self) {
        let mut inner_uses = Column::<NewPhi, u32>::filled(self.phis.len(), 0);
        let feeding = |phi| self.function.operands(self.inst_of(phi)).filter_map(|value| self.as_new_phi(value));
        self.phis.ids().flat_map(feeding).for_each(|used| inner_uses[used] += 1);
        let is_used_outside = |&phi: &NewPhi| self.function.use_count(self.inst_of(phi)) > inner_uses[phi] as usize;
        let mut pending: Vec<NewPhi> = self.phis.ids().filter(is_used_outside).collect();
        let mut live: IdSet<NewPhi> = pending.iter().copied().collect();
        while let Some(phi) = pending.pop() {
            pending.extend(feeding(phi).filter(|&used| live.insert(used)));
        }
        // Where the last record went. Finding the end of a block's phis anew for each would be quadratic.
        let mut anchor: Option<Inst> = None;
        for phi in self.phis.ids() {
            let (inst, variable) = (self.inst_of(phi), self.phis[phi]);
            if !live.contains(phi) {
                if !self.function.is_removed(inst) {
                    self.function.remove(inst);
                }
            } else if !self.survey.declarations.of(variable).is_empty() {
                let block = self.function.block_of(inst);
                anchor = anchor
                    .filter(|&anchor| self.function.block_of(anchor) == block)
                    .or_else(|| self.first_after_phis(block));
                anchor.inspect(|&anchor| self.record_value(variable, Place::Before(anchor), inst.into()));
            }
        }
    }

    /// `None` in a block that holds only a terminator that is also its pad.
    fn first_after_phis(&self, block: Block) -> Option<Inst> {
        let function = &*self.function;
        let first =
            function.insts_with_debug(block).find(|&inst| function.op(inst) != Op::Phi && !function.op(inst).is_pad());
        first.filter(|&inst| function.op(inst) != Op::OpaqueTerminator)
    }

    fn remove_variables(&mut self, kept: &IdSet<Variable>) -> usize {
        let mut count = 0;
        for (variable, facts) in
            self.survey.variables.iter().filter(|(v, facts)| facts.is_promotable && !kept.contains(*v))
        {
            for &declaration in self.survey.declarations.of(variable) {
                if facts.is_assigned {
                    self.function.remove(declaration);
                } else {
                    super::forget_declaration(self.function, declaration);
                }
            }
            self.function.remove(facts.alloca);
            count += 1;
        }
        count
    }
}
