//! The forwarding column, which makes replacing a value cost the same however many uses it has.

use super::Function;
use crate::{Id, Inst, Op, Tuning, Value};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[derive(Debug, Default)]
pub(super) struct Forwards {
    /// Where each replaced value went, or zero, which the last entry always is. Reads shorten chains, hence the
    /// atomics, which compile to plain moves.
    targets: Vec<AtomicU32>,
    replaced: Vec<Inst>,
}

impl Clone for Forwards {
    fn clone(&self) -> Self {
        let targets = self.targets.iter().map(|to| AtomicU32::new(to.load(Relaxed))).collect();
        Self { targets, replaced: self.replaced.clone() }
    }
}

impl Forwards {
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    #[inline]
    fn add(&mut self, inst: Inst, value: Value, inst_bound: usize) {
        if inst.index() + 1 >= self.targets.len() {
            self.make_room(inst_bound);
        }
        *self.targets[inst.index()].get_mut() = value.to_bits();
        self.replaced.push(inst);
    }

    #[cold]
    fn make_room(&mut self, inst_bound: usize) {
        self.targets.resize_with(inst_bound + 1, AtomicU32::default);
        self.replaced.reserve(inst_bound / 4);
    }

    /// A constant's bits lie past the end of any column, so it needs no test of its own.
    #[inline]
    fn entry(&self, value: Value) -> Option<&AtomicU32> {
        self.targets.get(value.to_bits() as usize - 1)
    }

    #[inline]
    fn step(&self, value: Value) -> Option<Value> {
        Value::from_bits(self.entry(value)?.load(Relaxed))
    }

    #[inline]
    fn resolve(&self, value: Value) -> Value {
        match self.step(value) {
            None => value,
            Some(next) if self.step(next).is_none() => next,
            Some(_) => self.resolve_chain(value),
        }
    }

    /// Whether an operand is a constant, or was replaced, follows no pattern, so neither is a branch here.
    fn apply(self, operands: &mut [Value], tuning: Tuning) {
        // This leaves each chain one step long.
        for &inst in &self.replaced {
            self.resolve(inst.into());
        }
        let targets: Vec<u32> = self.targets.into_iter().map(AtomicU32::into_inner).collect();
        tuning.for_chunks(operands, |_, operands| {
            let targets = targets.as_slice();
            let Some(last) = targets.len().checked_sub(1) else { return };
            for operand in operands {
                let target = Value::from_bits(targets[(operand.to_bits() as usize - 1).min(last)]);
                *operand =
                    std::hint::select_unpredictable(target.is_none(), Some(*operand), target).unwrap_or(*operand);
            }
        });
    }

    #[cold]
    fn resolve_chain(&self, start: Value) -> Value {
        let end = std::iter::successors(Some(start), |&value| self.step(value)).last().unwrap_or(start);
        let mut value = start;
        while let (Some(next), Some(entry)) = (self.step(value), self.entry(value)) {
            entry.store(end.to_bits(), Relaxed);
            value = next;
        }
        end
    }
}

impl Function {
    /// What stands for the value now. A pass calls this on values that it kept while replacing others.
    #[inline]
    pub fn resolve(&self, value: Value) -> Value {
        self.forwards.resolve(value)
    }

    /// Makes every use of the instruction a use of `value`, which has its type, and removes it. Returns what the
    /// uses now name.
    #[inline]
    pub fn replace(&mut self, inst: Inst, value: impl Into<Value>) -> Value {
        let value = self.replace_uses(inst, value);
        self.remove(inst);
        value
    }

    /// As `replace`, but the instruction stays for its effects. Until `settle`, new uses of it are forwarded too.
    #[inline]
    pub fn replace_uses(&mut self, inst: Inst, value: impl Into<Value>) -> Value {
        let mut value = self.resolve(value.into());
        if value == inst.into() {
            // Only code that never runs can be defined by itself alone.
            value = self.pool.poison(self.ty(inst)).into();
        }
        debug_assert_eq!(self.ty(inst), self.type_of(value), "{inst:?} is replaced by {value:?} of another type");
        if let Some(replacement) = value.as_inst() {
            self.use_counts[replacement] += self.use_counts[inst];
        }
        self.use_counts[inst] = 0;
        self.log_replacement(inst, value);
        self.forwards.add(inst, value, self.ops.len());
        self.revision.insts += 1;
        value
    }

    /// Whether nothing was edited since `settle`.
    pub fn is_settled(&self) -> bool {
        self.census.settled_at == self.revision
    }

    /// Applies all replacements to the operands, and gives poison to debug records whose value is gone.
    /// Ids stay. The pipeline calls this after every pass.
    pub fn settle(&mut self) {
        self.settle_with(Tuning::SERIAL);
    }

    /// As `settle`, in parallel if the function is large.
    pub fn settle_with(&mut self, tuning: Tuning) {
        if self.is_settled() {
            return;
        }
        let forwards = std::mem::take(&mut self.forwards);
        if !forwards.is_empty() {
            forwards.apply(&mut self.operands, tuning);
        }
        if self.has_debug_records() {
            self.poison_dangling_records();
        }
        self.census.settled_at = self.revision;
    }

    fn poison_dangling_records(&mut self) {
        let mut dangling = Vec::new();
        for record in self.insts_where(Op::is_debug) {
            for at in self.operand_range(record) {
                if let Some((gone, Op::Removed)) = self.definition(self.operands[at]) {
                    dangling.push((at, self.ty(gone)));
                }
            }
        }
        for (at, ty) in dangling {
            self.operands[at] = self.pool.poison(ty).into();
        }
    }
}
