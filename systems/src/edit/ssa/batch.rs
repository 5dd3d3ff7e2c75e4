//! Repairing many variables at once.
//!
//! The blocks are walked once, to index their frontiers. After that a variable costs its definitions, their iterated
//! frontier and its uses: the value at a place is that of the nearest dominator that has a definition or is in the
//! frontier. A phi is made only when a use leads to it, so none is dead. Existing phis are not reused.

use super::nearest::Nearest;
use super::{UseSite, only_input};
use crate::analysis::{Dominators, Frontiers, Tree};
use kernmill_engine::{Block, Buckets, Column, Function, Inst, Meter, Scratch, Type, Value, entity};
use smallvec::SmallVec;

entity! {
    /// One variable of a batch.
    pub struct Variable = "variable";
}

/// Definitions and uses may be given in any order, and the CFG may change until `repair`.
#[derive(Debug, Default)]
pub struct SsaBatch {
    types: Column<Variable, Type>,
    definitions: Vec<(Variable, (Block, Value))>,
    uses: Vec<(Variable, (Inst, u32))>,
}

impl SsaBatch {
    /// Its type must be one that `Pool::can_phi`.
    pub fn add_variable(&mut self, ty: Type) -> Variable {
        self.types.push(ty)
    }

    /// Says that the variable has this value at the end of the block.
    pub fn define(&mut self, variable: Variable, block: Block, value: impl Into<Value>) {
        self.definitions.push((variable, (block, value.into())));
    }

    /// Asks that the operand name the value that reaches it. A user that is no phi counts as standing before its own
    /// block's definition.
    pub fn add_use(&mut self, variable: Variable, user: Inst, index: usize) {
        self.uses.push((variable, (user, index as u32)));
    }

    /// Rewrites all uses, empties the batch, and returns the phis that it made.
    pub fn repair(&mut self, function: &mut Function, dominators: &Dominators, meter: &Meter) -> Vec<Inst> {
        let Self { types, definitions, uses } = std::mem::take(self);
        if uses.is_empty() {
            return Vec::new();
        }
        let definitions = Buckets::group(types.len(), definitions.iter().copied());
        let uses = Buckets::group(types.len(), uses.iter().copied());
        let mut repair = Repair::new(function, dominators, meter);
        let tree = dominators.tree();
        let scoped = |variable| (scope_of(function, tree, definitions.of(variable), uses.of(variable)), variable);
        let mut order: Vec<_> = types.ids().filter(|&variable| !uses.of(variable).is_empty()).map(scoped).collect();
        // This is the order that `Frontiers::iterated_below` asks for.
        order.sort_by_key(|&(scope, _)| scope.map(|scope| tree.subtree(scope).start));
        for (scope, variable) in order {
            repair.place(scope, definitions.of(variable));
            repair.rewrite(function, types[variable], uses.of(variable));
        }
        repair.meter.count(function.block_count());
        repair.finish(function)
    }
}

/// An instruction and the index of one of its operands.
type Use = (Inst, u32);

/// The block of a definition that comes before all other accesses, outside whose subtree the variable is dead.
fn scope_of(function: &Function, tree: &Tree, definitions: &[(Block, Value)], uses: &[Use]) -> Option<Block> {
    let mut blocks = definitions.iter().map(|&(block, _)| block).filter(|&block| tree.contains(block));
    let first = blocks.clone().min_by_key(|&block| tree.subtree(block).start)?;
    let is_after = |&(user, index): &Use| {
        let site = UseSite::of(function, user, index as usize);
        site != UseSite::Within(first) && tree.is_ancestor(first, site.block())
    };
    (blocks.all(|block| tree.is_ancestor(first, block)) && uses.iter().all(is_after)).then_some(first)
}

struct Repair<'a> {
    tree: &'a Tree,
    frontiers: Frontiers<'a>,
    definitions: Scratch<Block, Value>,
    /// The iterated frontier, with the phis made so far.
    joins: Scratch<Block, Option<Inst>>,
    marked: Vec<Block>,
    nearest: Nearest,
    pending: Vec<Use>,
    new_phis: Vec<Inst>,
    meter: Meter,
}

impl<'a> Repair<'a> {
    fn new(function: &Function, dominators: &'a Dominators, meter: &Meter) -> Self {
        Self {
            tree: dominators.tree(),
            frontiers: Frontiers::new(function, dominators, meter),
            definitions: Scratch::default(),
            joins: Scratch::default(),
            marked: Vec::new(),
            nearest: Nearest::default(),
            pending: Vec::new(),
            new_phis: Vec::new(),
            meter: meter.fork(),
        }
    }

    fn place(&mut self, scope: Option<Block>, definitions: &[(Block, Value)]) {
        let tree = self.tree;
        self.definitions.clear();
        self.joins.clear();
        self.marked.clear();
        for &(block, value) in definitions.iter().filter(|(block, _)| tree.contains(*block)) {
            self.definitions.insert(block, value);
            self.marked.push(block);
        }
        let (blocks, mut joins) = (self.marked.iter().copied(), SmallVec::<[Block; 8]>::new());
        let keep = |block| {
            joins.push(block);
            true
        };
        match scope {
            Some(scope) => self.frontiers.iterated_below(scope, blocks, keep),
            None => self.frontiers.iterated(blocks, keep),
        }
        joins.iter().for_each(|&block| _ = self.joins.insert(block, None));
        self.marked.extend(joins);
        self.nearest.mark(tree, &mut self.marked);
        self.meter.count(self.marked.len());
    }

    fn rewrite(&mut self, function: &mut Function, ty: Type, uses: &[Use]) {
        self.pending.extend(uses.iter().rev());
        while let Some((user, index)) = self.pending.pop() {
            let value = match UseSite::of(function, user, index as usize) {
                UseSite::AtEnd(block) => self.value_at_end(function, ty, Some(block)),
                UseSite::Within(block) if self.joins.contains(block) => self.phi_in(function, ty, block),
                UseSite::Within(block) => self.value_at_end(function, ty, self.tree.parent(block)),
            };
            function.set_operand(user, index as usize, value);
            self.meter.count(1);
        }
    }

    fn value_at_end(&mut self, function: &mut Function, ty: Type, block: Option<Block>) -> Value {
        match block.and_then(|block| self.nearest.above(self.tree, block)) {
            Some(source) => self.definitions.get(source).unwrap_or_else(|| self.phi_in(function, ty, source)),
            None => function.pool.poison(ty).into(),
        }
    }

    fn phi_in(&mut self, function: &mut Function, ty: Type, join: Block) -> Value {
        let phi = self.joins.get(join).flatten().unwrap_or_else(|| {
            let phi = function.add_unset_phi(join, ty);
            self.joins.insert(join, Some(phi));
            self.pending.extend((0..function.operand_count(phi) as u32).map(|slot| (phi, slot)));
            self.new_phis.push(phi);
            phi
        });
        phi.into()
    }

    /// Drops the phis where one value, defined in several blocks, only meets itself.
    fn finish(mut self, function: &mut Function) -> Vec<Inst> {
        self.new_phis.sort_by_key(|&phi| self.tree.subtree(function.block_of(phi)).start);
        self.new_phis.retain(|&phi| {
            let only = only_input(function, phi);
            if let Some(value) = only {
                function.replace(phi, value);
            }
            only.is_none()
        });
        self.new_phis
    }
}
