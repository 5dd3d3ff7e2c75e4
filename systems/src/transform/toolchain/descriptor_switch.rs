//! `replace-desc-array-access-using-var-index`: turns an access through a variable index into an array of descriptors
//! into a switch, with a copy of the access for each element.
//!
//! No phi may hold a descriptor, so each case repeats all from the index to the instruction that uses the descriptor.
//! An index past the end does nothing and gives zero. Arrays whose length is not known stay as they are.

use super::{Outcome, edit_spirv, in_order, module_pass, quoted};
use crate::{Job, Pass, WholeModule, system};
use kernmill_engine::spirv::Code;
use kernmill_engine::{Block, Construct, Function, IdSet, Inst, InstData, Meter, Op, Place, Type, TypeTraits, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub const PASS: Pass = module_pass(
    "replace-desc-array-access-using-var-index",
    "Turn a variable index into an array of descriptors into a switch",
    &[],
    || system(replace_indices),
);

/// The instructions that may be copied in one module. SPIR-V has no ids for more.
const BUDGET: usize = 1 << 22;

/// An operand of an access chain that chooses among that many descriptors.
#[derive(Clone, Copy)]
struct Choice {
    chain: Inst,
    position: usize,
    count: u64,
}

struct Expander<'a> {
    function: &'a mut Function,
    meter: &'a mut Meter,
    /// The descriptors and pointers that depend on a choice.
    varying: IdSet<Inst>,
}

fn replace_indices(module: WholeModule) {
    edit_spirv(module, |_, functions, job| {
        let mut meter = job.meter.with_budget(BUDGET);
        for function in functions {
            Expander { function, meter: &mut meter, varying: IdSet::default() }.run(job)?;
        }
        Ok(())
    });
}

fn first_choice(function: &Function, chain: Inst) -> Option<Choice> {
    let dimensions = function.descriptor_indices(chain).count();
    if dimensions == 0 {
        return None;
    }
    for (position, step) in (1..).zip(function.address_steps(chain).take(dimensions)) {
        if let Some(count) = function.pool.part_count(step.within?)
            && function.pool.as_int(step.index).is_none()
        {
            return Some(Choice { chain, position, count });
        }
    }
    None
}

/// Whether the result is a descriptor, or an address in one, made from its operands with no effect.
fn derives_descriptor(function: &Function, inst: Inst) -> bool {
    let gives_handle = function.pool.type_traits(function.ty(inst)).contains(TypeTraits::HANDLE);
    match function.op(inst) {
        Op::AccessChain | Op::Copy => true,
        Op::Load | Op::Extract => gives_handle,
        _ => matches!(function.opcode(inst), Some(Code::SampledImage | Code::Image | Code::ImageTexelPointer)),
    }
}

impl Expander<'_> {
    fn run(&mut self, job: &mut Job) -> Outcome {
        let mut users = Vec::new();
        for inst in in_order(self.function) {
            self.classify(inst, &mut users);
        }
        // From the last, so that no split of a block moves an instruction twice.
        while let Some(user) = users.pop() {
            self.expand(user, &mut users).map_err(|cause| {
                format!("an access in function {} {cause}", quoted(&self.function.pool, self.function.global()))
            })?;
            job.count("switches", 1);
        }
        Ok(())
    }

    fn varying_operands(&self, inst: Inst) -> impl Iterator<Item = Inst> + '_ {
        self.function.operands(inst).filter_map(Value::as_inst).filter(|&operand| self.varying.contains(operand))
    }

    fn classify(&mut self, inst: Inst, users: &mut Vec<Inst>) {
        if self.varying_operands(inst).next().is_none() && first_choice(self.function, inst).is_none() {
            return;
        }
        if derives_descriptor(self.function, inst) {
            self.varying.insert(inst);
        } else {
            users.push(inst);
        }
    }

    /// The varying instructions that the user depends on, each after its operands, and last the user itself.
    fn slice(&self, user: Inst) -> Vec<Inst> {
        let (mut slice, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![(user, false)]);
        while let Some((inst, is_ready)) = pending.pop() {
            if is_ready {
                slice.push(inst);
            } else if seen.insert(inst) {
                pending.push((inst, true));
                pending.extend(self.varying_operands(inst).map(|operand| (operand, false)));
            }
        }
        slice
    }

    /// Removes one choice. The copies of the user that still have another go to `users`.
    fn expand(&mut self, user: Inst, users: &mut Vec<Inst>) -> Result<(), &'static str> {
        let slice = self.slice(user);
        let Some(choice) = slice.iter().find_map(|&inst| first_choice(self.function, inst)) else { return Ok(()) };
        let InstData { op, ty, location, .. } = self.function.data(user);
        if op == Op::Phi || op.is_terminator() || !self.function.pool.can_phi(ty) {
            return Err("hands on a descriptor, or gives a value that no phi may hold");
        }
        let selector = self.function.operand(choice.chain, choice.position);
        let index_type = self.function.type_of(selector);
        // An index is signed, so a narrow one cannot reach every element.
        let count = choice.count.min(1 << (self.function.pool.int_width(index_type).unwrap_or(32) - 1));
        if count >= self.function.pool.target().max_fan as u64 || !self.meter.spend(count as usize * slice.len()) {
            return Err("would need more cases than a switch or the module may have");
        }

        let (header, merge) = self.isolate(user);
        self.function.remove_terminator(header);
        let (mut operands, mut targets, mut results) = (vec![selector], vec![merge], Vec::new());
        for element in 0..count {
            let (case, index) = (self.function.add_block(), self.function.pool.int(index_type, element as i64).into());
            results.push(self.copy(&slice, choice, index, case, users));
            self.function.jump(case, merge, &[]);
            operands.push(index);
            targets.push(case);
        }
        self.function.terminate(header, InstData::new(Op::Switch, Type::VOID).located(location), &operands, &targets);
        self.function.set_construct(header, Some(Construct::selection(merge)));

        if ty != Type::VOID {
            let pool = &mut self.function.pool;
            let has_zero = !pool.is_aggregate(ty) && pool.address_space(ty).is_none();
            results.push(if has_zero { pool.zero(ty) } else { pool.undef(ty) }.into());
            let phi = self.function.add_phi(merge, ty, &results);
            self.function.replace_uses(user, phi);
        }
        self.function.remove(user);
        for &inst in slice.iter().rev().skip(1) {
            if self.function.use_count(inst) == 0 {
                self.function.remove(inst);
            }
        }
        Ok(())
    }

    /// Splits the block after the instruction, into one that may head a selection and one that may be its merge.
    fn isolate(&mut self, inst: Inst) -> (Block, Block) {
        let function = &mut *self.function;
        let mut header = function.block_of(inst);
        let mut merge = function.split_block(function.next_with_debug(inst).expect("it is no terminator"));
        if function.is_construct_target(merge) {
            merge = function.split_block(function.terminator(header));
        }
        if function.construct(header).is_some() {
            header = function.split_block(inst);
        }
        (header, merge)
    }

    /// Copies the slice into the block with that index, and returns the copy of its last instruction.
    fn copy(&mut self, slice: &[Inst], choice: Choice, index: Value, block: Block, users: &mut Vec<Inst>) -> Value {
        let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
        let mut last = index;
        for &inst in slice {
            let mut operands = self.function.operand_list(inst);
            for operand in &mut operands {
                *operand = copies.get(operand).copied().unwrap_or(*operand);
            }
            if inst == choice.chain {
                operands[choice.position] = index;
            }
            let copy = self.function.insert(Place::End(block), self.function.data(inst), &operands);
            self.classify(copy, users);
            last = copy.into();
            copies.insert(inst.into(), last);
        }
        last
    }
}
