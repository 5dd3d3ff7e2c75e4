//! The forwarding column, which makes replacing a value cost the same however many uses it has.

use super::Function;
use crate::{Id, Inst, Op, Tuning, Value};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Where each replaced value went, or zero. Reads shorten chains, hence the atomics, which compile to plain moves.
#[derive(Debug, Default)]
pub(super) struct Forwards(Vec<AtomicU32>);

impl Clone for Forwards {
    fn clone(&self) -> Self {
        Self(self.0.iter().map(|to| AtomicU32::new(to.load(Relaxed))).collect())
    }
}

impl Forwards {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A constant's bits lie past the end of any column, so it needs no test of its own.
    #[inline]
    fn entry(&self, value: Value) -> Option<&AtomicU32> {
        self.0.get(value.to_bits() as usize - 1)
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
    fn apply(mut self, operands: &mut [Value], tuning: Tuning) {
        self.0.push(AtomicU32::default());
        let target = |bits: u32| self.0[(bits as usize - 1).min(self.0.len() - 1)].load(Relaxed);
        tuning.for_chunks(operands, |_, operands| {
            for operand in operands {
                let (from, to) = (operand.to_bits(), target(operand.to_bits()));
                let bits = std::hint::select_unpredictable(to == 0, from, to);
                *operand = Value::from_bits(bits)
                    .filter(|_| target(bits) == 0)
                    .unwrap_or_else(|| self.resolve_chain(*operand));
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
        if inst.index() >= self.forwards.0.len() {
            self.forwards.0.resize_with(self.ops.len(), AtomicU32::default);
        }
        *self.forwards.0[inst.index()].get_mut() = value.to_bits();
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
        for record in self.ops.ids() {
            if !self.op(record).is_debug() {
                continue;
            }
            for at in self.operand_range(record) {
                if let Some((gone, Op::Removed)) = self.definition(self.operands[at]) {
                    self.operands[at] = self.pool.poison(self.ty(gone)).into();
                }
            }
        }
    }
}
