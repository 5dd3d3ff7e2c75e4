//! Linking the stages of a graphics pipeline: what one reads, and removing from the one before it what is not read.

mod components;
mod slots;

pub use components::{INPUTS_PASS, OUTPUTS_PASS, UNUSED_OUTPUTS_PASS};

use super::{Known, in_order};
use kernmill_engine::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Interface, StorageClass};
use kernmill_engine::{Effects, Format, Function, Global, Inst, Intrinsic, Module, Op, Pool, TypeKind};
use rustc_hash::{FxHashMap, FxHashSet};
use slots::{Cover, MOST_LOCATIONS, Slot, Slots};
use std::collections::BTreeSet;

/// The built-in outputs that only a later shader or the rasterizer takes. Any other may steer the pipeline.
const OPTIONAL_BUILT_INS: [u32; 3] =
    [BuiltIn::PointSize as u32, BuiltIn::ClipDistance as u32, BuiltIn::CullDistance as u32];

/// The locations and the optional built-ins that are read.
#[derive(Clone, Debug, Default)]
pub struct Live {
    pub locations: BTreeSet<u32>,
    pub built_ins: BTreeSet<u32>,
}

impl Live {
    fn add(&mut self, cover: Cover) {
        match cover {
            Cover::BuiltIn(built_in) => {
                self.built_ins.extend(OPTIONAL_BUILT_INS.contains(&built_in).then_some(built_in))
            }
            Cover::Locations(range) => self.locations.extend(range.start..range.end.min(MOST_LOCATIONS)),
        }
    }

    fn meets(&self, cover: Cover) -> bool {
        match cover {
            Cover::BuiltIn(built_in) => !OPTIONAL_BUILT_INS.contains(&built_in) || self.built_ins.contains(&built_in),
            Cover::Locations(range) => range.end >= MOST_LOCATIONS || self.locations.range(range).next().is_some(),
        }
    }
}

/// The stage of all entry points, if they have one and the same.
fn only_stage(interface: &Interface) -> Option<ExecutionModel> {
    let stage = interface.entry_points.first()?.stage;
    interface.entry_points.iter().all(|entry| entry.stage == stage).then(|| ExecutionModel::from_u32(stage))?
}

fn stage_among(pool: &Pool, stages: [ExecutionModel; 4]) -> Result<ExecutionModel, String> {
    let stage = only_stage(pool.interface()).filter(|_| pool.target().format == Format::Spirv);
    stage.filter(|stage| stages.contains(stage)).ok_or_else(|| {
        let [first, second, third, last] = stages;
        format!("this needs SPIR-V whose entry points are all {first:?}, all {second:?}, all {third:?} or all {last:?}")
    })
}

/// What a shader reads of the stage before it. Its functions must be valid, and its pools merged.
pub fn live_inputs(module: &Module) -> Result<Live, String> {
    use ExecutionModel::*;
    let stage = stage_among(module.pool(), [TessellationControl, TessellationEvaluation, Geometry, Fragment])?;
    let slots = Slots::new(module.pool(), stage);
    let (inputs, mut read) = (slots.of_variables(StorageClass::Input), FxHashSet::default());
    for function in &module.functions {
        find_accesses(function, &slots, &inputs, &mut read);
    }
    let mut live = Live::default();
    read.into_iter().flat_map(|slot| slots.covers(slot)).for_each(|cover| live.add(cover));
    if stage == Fragment {
        // The rasterizer comes between.
        live.built_ins.extend(OPTIONAL_BUILT_INS);
    }
    Ok(live)
}

/// Removes the stores to outputs that neither the next stage, the shader itself nor transform feedback reads.
pub fn remove_dead_stores(module: &mut Module, mut live: Live) -> Result<(), String> {
    use ExecutionModel::*;
    let pool = &module.shared.pool;
    let stage = stage_among(pool, [Vertex, TessellationControl, TessellationEvaluation, Geometry])?;
    let slots = Slots::new(pool, stage);
    let (outputs, mut read) = (slots.of_variables(StorageClass::Output), FxHashSet::default());
    let stores: Vec<_> =
        module.functions.iter().map(|function| find_accesses(function, &slots, &outputs, &mut read)).collect();
    if pool.interface().modes.iter().any(|mode| mode.kind == ExecutionMode::Xfb as u32) {
        read.extend(outputs.iter().filter(|(variable, _)| is_captured(pool, **variable)).map(|(_, slot)| *slot));
    }
    read.into_iter().flat_map(|slot| slots.covers(slot)).for_each(|cover| live.add(cover));

    let mut is_live: FxHashMap<Slot, bool> = FxHashMap::default();
    for (function, stores) in module.functions.iter_mut().zip(stores) {
        for (store, slot) in stores {
            let is_read = || slots.covers(slot).into_iter().any(|cover| live.meets(cover));
            if *is_live.entry(slot).or_insert_with(is_read) || function.effects(store).contains(Effects::ORDERED) {
                continue;
            }
            let address = function.operand(store, 0);
            function.remove(store);
            function.remove_if_dead(address, |_, _| {});
        }
        function.settle();
    }
    Ok(())
}

fn is_captured(pool: &Pool, variable: Global) -> bool {
    let (interface, mut ty) = (pool.interface(), pool.global(variable).ty);
    while let TypeKind::Array { element, .. } = *pool.type_kind(ty) {
        ty = element;
    }
    let mut decorations =
        interface.annotations(variable).decorations.iter().chain(&interface.annotations(ty).decorations);
    decorations.any(|found| found.is(Decoration::Offset))
}

/// Returns the stores to these variables, and adds to `read` all that is used in any other way.
fn find_accesses(
    function: &Function,
    slots: &Slots,
    variables: &FxHashMap<Global, Slot>,
    read: &mut FxHashSet<Slot>,
) -> Vec<(Inst, Slot)> {
    let (insts, mut known, mut stores) = (in_order(function), Known::new(variables), Vec::new());
    let derives = |inst: Inst| matches!(function.op(inst), Op::AccessChain | Op::Copy);
    for &inst in insts.iter().filter(|&&inst| derives(inst)) {
        if let Some(base) = known.of_first_operand(function, inst) {
            let indices = function.operands(inst).skip(1).map(|index| function.pool.as_u64(index));
            known.insert(inst, indices.fold(base, |slot, index| slots.part(slot, index)));
        }
    }
    for &inst in insts.iter().filter(|&&inst| !derives(inst)) {
        let writes = matches!(function.op(inst), Op::Store | Op::Intrinsic(Intrinsic::CopyMemory));
        if writes {
            stores.extend(known.of_first_operand(function, inst).map(|slot| (inst, slot)));
        }
        read.extend(function.operands(inst).skip(writes.into()).filter_map(|operand| known.get(function, operand)));
    }
    stores
}
