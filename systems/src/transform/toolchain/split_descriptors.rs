//! `descriptor-scalar-replacement`: gives each descriptor in an array or struct a variable and a binding of its own.
//!
//! Bindings count on from that of the whole, through all its descriptors in order. A part gets its variable if it is
//! used, or if an entry point lists the whole.

use super::{Known, Outcome, edit_spirv, extend_name, in_order, module_pass, quoted, split_variables, variables};
use crate::edit::unused_globals::edit_pool;
use crate::{OptionSpec, Pass, WholeModule, system};
use kernmill_engine::spirv::{Decorated, Decoration, Entity, Operand};
use kernmill_engine::{
    ArrayLength, Column, Function, Global, IdSet, Inst, InstData, Op, Place, Pool, Type, TypeKind, Value, entity, ids,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub const PASS: Pass = module_pass(
    "descriptor-scalar-replacement",
    "Split arrays and structs of descriptors into single ones",
    &[OptionSpec::switch("arrays", true), OptionSpec::switch("structs", true)],
    || system(split_descriptors),
);

/// No entry point can list more variables.
const MOST_LISTED: usize = u16::MAX as usize;

entity! {
    struct Part = "part";
}

struct PartData {
    whole: Global,
    /// With its index there.
    parent: Option<(Part, u32)>,
    ty: Type,
    binding: u64,
    variable: Option<Global>,
}

/// The parts that are needed, as a tree for each variable.
struct Parts {
    parts: Column<Part, PartData>,
    children: BTreeMap<(Part, u32), Part>,
    /// The types that are taken apart.
    split: IdSet<Type>,
    /// How many bindings a type takes, and where those of each member of a struct start.
    sizes: Column<Type, u64>,
    offsets: FxHashMap<Type, Vec<u64>>,
}

/// An access chain, or an extraction from a loaded whole, that reaches a part which stays in one piece.
struct Access {
    inst: Inst,
    part: Part,
    /// The first operand that indexes within the part.
    rest: usize,
    load: Option<Inst>,
}

fn split_descriptors(module: WholeModule) {
    let [arrays, structs] = ["arrays", "structs"].map(|name| module.options().switch(name));
    edit_spirv(module, |shared, functions, job| {
        let pool = &shared.pool;
        let mut parts = Parts::new(pool, arrays, structs);
        let roots = parts.add_roots(pool)?;
        if roots.is_empty() {
            return Ok(());
        }
        let mut plans = Vec::new();
        for function in functions.iter() {
            plans.push(parts.find_accesses(function, &roots)?);
        }
        job.count("split", roots.len());
        job.work(parts.parts.len());
        edit_pool(shared, functions, job, |pool| split_variables(pool, |pool| parts.make_variables(pool)));
        for (function, (accesses, wholes)) in functions.iter_mut().zip(plans) {
            for access in accesses {
                redirect(function, &access, parts.parts[access.part].variable.expect("each leaf has a variable"));
            }
            wholes.into_iter().rev().for_each(|inst| function.remove(inst));
        }
        Ok(())
    });
}

impl Parts {
    fn new(pool: &Pool, splits_arrays: bool, splits_structs: bool) -> Self {
        let (mut split, mut sizes, mut offsets) =
            (IdSet::default(), Column::<Type, u64>::default(), FxHashMap::default());
        // Structs of descriptors, and arrays of those.
        let mut bundles = IdSet::default();
        for ty in ids::<Type>(pool.type_bound()) {
            let mut size = 1;
            match *pool.type_kind(ty) {
                TypeKind::Array { element, length: ArrayLength::Fixed(length) } => {
                    size = sizes[element].saturating_mul(length);
                    if bundles.contains(element) {
                        bundles.insert(ty);
                    }
                    if splits_arrays {
                        split.insert(ty);
                    }
                }
                TypeKind::Struct { ref fields, .. } if !is_buffer(pool, ty) => {
                    size = 0;
                    let starts: &mut Vec<u64> = offsets.entry(ty).or_default();
                    for &field in fields {
                        starts.push(size);
                        size = sizes[field].saturating_add(size);
                    }
                    bundles.insert(ty);
                }
                _ => {}
            }
            if splits_structs && bundles.contains(ty) {
                split.insert(ty);
            }
            sizes.push(size);
        }
        Self { parts: Column::default(), children: BTreeMap::new(), split, sizes, offsets }
    }

    fn add_roots(&mut self, pool: &Pool) -> Result<FxHashMap<Global, Part>, String> {
        let entry_points = &pool.interface().entry_points;
        let listed: IdSet<Global> = entry_points.iter().flat_map(|entry| &entry.variables).copied().collect();
        let mut roots = FxHashMap::default();
        for whole in variables(pool) {
            let data = pool.global(whole);
            let has_set = pool.interface().decoration(whole, Decoration::DescriptorSet).is_some();
            let Some((_, binding)) = data.binding.filter(|_| has_set && self.split.contains(data.ty)) else { continue };
            if self.sizes[data.ty].saturating_add(binding.into()) > 1 << 32 {
                return Err(format!("the bindings of {} would not fit 32 bits", quoted(pool, whole)));
            }
            let root =
                self.parts.push(PartData { whole, parent: None, ty: data.ty, binding: binding.into(), variable: None });
            roots.insert(whole, root);
            if listed.contains(whole) {
                self.add_all_below(pool, root)?;
            }
        }
        Ok(roots)
    }

    fn add_all_below(&mut self, pool: &Pool, root: Part) -> Outcome {
        let mut pending = vec![root];
        while let Some(part) = pending.pop() {
            let PartData { ty, whole, .. } = self.parts[part];
            for index in 0..pool.part_count(ty).filter(|_| self.split.contains(ty)).unwrap_or(0) {
                if self.parts.len() > MOST_LISTED {
                    return Err(format!("{} has more parts than an entry point can list", quoted(pool, whole)));
                }
                pending.extend(self.child(pool, part, index));
            }
        }
        Ok(())
    }

    fn child(&mut self, pool: &Pool, parent: Part, index: u64) -> Option<Part> {
        let PartData { whole, ty: within, binding, .. } = self.parts[parent];
        let ty = pool.part_type(within, index).filter(|_| Some(index) < pool.part_count(within))?;
        let offset = self.offsets.get(&within).map_or_else(|| index * self.sizes[ty], |starts| starts[index as usize]);
        let place = (parent, u32::try_from(index).ok()?);
        let data = PartData { whole, parent: Some(place), ty, binding: binding + offset, variable: None };
        Some(*self.children.entry(place).or_insert_with(|| self.parts.push(data)))
    }

    /// Also returns the instructions that give something which is taken apart, each after its operands.
    fn find_accesses(
        &mut self,
        function: &Function,
        roots: &FxHashMap<Global, Part>,
    ) -> Result<(Vec<Access>, Vec<Inst>), String> {
        let (pool, mut accesses, mut wholes) = (&function.pool, Vec::new(), Vec::new());
        let (mut known, mut loads) = (Known::new(roots), FxHashMap::<Value, Inst>::default());
        let refusal = |parts: &Self, part: Part, cause: &str| {
            let (variable, function) = (quoted(pool, parts.parts[part].whole), quoted(pool, function.global()));
            format!("{variable} cannot be split, since function {function} {cause}")
        };
        let follows = |inst: Inst| matches!(function.op(inst), Op::AccessChain | Op::Extract | Op::Copy | Op::Load);
        for inst in in_order(function).into_iter().filter(|&inst| follows(inst)) {
            let Some(mut part) = known.of_first_operand(function, inst) else { continue };
            let is_load = function.op(inst) == Op::Load;
            let load = if is_load { Some(inst) } else { loads.get(&function.operand(inst, 0)).copied() };
            let mut rest = 1;
            while rest < function.operand_count(inst) && self.split.contains(self.parts[part].ty) {
                let index = pool.as_u64(function.operand(inst, rest));
                let index = index.ok_or_else(|| refusal(self, part, "has an index into it that is not a constant"))?;
                part = self.child(pool, part, index).ok_or_else(|| refusal(self, part, "indexes past its end"))?;
                rest += 1;
            }
            if self.split.contains(self.parts[part].ty) {
                known.insert(inst, part);
                loads.extend(load.map(|load| (inst.into(), load)));
                wholes.push(inst);
            } else {
                accesses.push(Access { inst, part, rest, load });
            }
        }
        for user in function.all_insts().filter(|&inst| !follows(inst)) {
            if let Some(part) = function.operands(user).find_map(|operand| known.get(function, operand)) {
                return Err(refusal(self, part, "uses it as a whole; legalize the module first"));
            }
        }
        Ok((accesses, wholes))
    }

    /// Returns the new variables of each whole.
    fn make_variables(&mut self, pool: &mut Pool) -> FxHashMap<Global, Vec<Global>> {
        let mut made: FxHashMap<Global, Vec<Global>> = FxHashMap::default();
        let mut order: Vec<Part> = self.parts.ids().collect();
        order.sort_by_key(|&part| (self.parts[part].whole, self.parts[part].binding));
        let first_binding = |pool: &Pool, whole: Global| pool.global(whole).binding.unwrap_or_default();
        // By the whole, and the distance from its first binding.
        let mut by_offset = BTreeMap::new();
        for part in order {
            let PartData { whole, ty, binding, .. } = self.parts[part];
            let parts = made.entry(whole).or_default();
            if self.split.contains(ty) {
                continue;
            }
            let ((set, first), variable) = (first_binding(pool, whole), pool.copy_variable(whole, ty));
            pool.set_binding(variable, set, binding as u32);
            self.describe(pool, part, variable);
            self.parts[part].variable = Some(variable);
            by_offset.insert((whole, binding - u64::from(first)), variable);
            parts.push(variable);
        }
        // Each buffer of an array has the same element of the array of counters.
        for (&(_, offset), &buffer) in &by_offset {
            let Some(&counters) = pool.global(buffer).keeps_alive.first().filter(|&kept| made.contains_key(kept))
            else {
                continue;
            };
            let counter = by_offset.get(&(counters, offset)).copied();
            pool.globals_mut()[buffer].keeps_alive = counter.into_iter().collect();
            if let Some(counter) = counter {
                let operands = [Operand::Entity(Entity::Global(counter))].into();
                pool.interface_mut()
                    .decorate(buffer, Decorated { operands, ..Decorated::new(Decoration::CounterBuffer, &[]) });
            }
        }
        made
    }

    /// Names the variable as in `lights[1].shadow`, and gives it the decorations of the members that it was in.
    fn describe(&self, pool: &mut Pool, mut part: Part, variable: Global) {
        let mut steps = Vec::new();
        while let Some((parent, index)) = self.parts[part].parent {
            let (interface, within) = (pool.interface(), self.parts[parent].ty);
            steps.push(match interface.name(within, Some(index)) {
                Some(member) => [b".", member].concat(),
                None if self.offsets.contains_key(&within) => format!(".{index}").into_bytes(),
                None => format!("[{index}]").into_bytes(),
            });
            let inherited =
                interface.annotations(within).decorations.iter().filter(|found| found.member == Some(index));
            for decoration in inherited.cloned().collect::<Vec<_>>() {
                pool.interface_mut().decorate(variable, Decorated { member: None, position: None, ..decoration });
            }
            part = parent;
        }
        steps.reverse();
        extend_name(pool, variable, &steps.concat());
    }
}

/// Whether the struct is the contents of one descriptor.
fn is_buffer(pool: &Pool, ty: Type) -> bool {
    let interface = pool.interface();
    interface.is_block(ty) || interface.annotations(ty).decorations.iter().any(|found| found.is(Decoration::Offset))
}

fn redirect(function: &mut Function, &Access { inst, rest, load, .. }: &Access, variable: Global) {
    let mut base = Value::from(function.pool.address_of(variable));
    if let Some(load) = load {
        let data = InstData { ty: function.pool.global(variable).ty, ..function.data(load) };
        base = function.insert(Place::Before(load), data, &[base]).into();
    }
    let operands: Vec<Value> = [base].into_iter().chain(function.operands(inst).skip(rest)).collect();
    if operands.len() == 1 && function.type_of(base) == function.ty(inst) {
        function.replace(inst, base);
    } else {
        function.set_operands(inst, &operands);
    }
}
