//! Turning the phis that SPIR-V forbids back into variables.

use crate::facts::is_illegal_holder;
use kernmill_engine::{Block, Function, Inst, InstData, Op, PayloadData, Place, Type};
use rustc_hash::FxHashMap;

/// Gives each phi of resources or pointers a variable, which its predecessors store to. A variable can still be split,
/// promoted and named in an error, and outside Vulkan it is legal.
pub(crate) fn demote_resources(function: &mut Function) {
    let phis: Vec<Inst> =
        function.insts_where(|op| op == Op::Phi).filter(|&phi| is_illegal_holder(function, phi)).collect();

    // All loads come first, so that no store goes before one in a block that holds nothing else.
    let mut first_loads: FxHashMap<Block, Inst> = FxHashMap::default();
    let mut demoted = Vec::with_capacity(phis.len());
    for phi in phis {
        let (ty, block) = (function.ty(phi), function.block_of(phi));
        let named = PayloadData { ty: Some(ty), syntax: function.payload_data(phi).syntax, ..PayloadData::default() };
        let pointer = function.pool.pointer_type(function.pool.target().layout.local_space, ty);
        let data = InstData::new(Op::Alloca, pointer).with_payload(function.pool.intern_payload(named));
        let variable = function.insert(Place::Start(Block::ENTRY), data, &[]);
        let place = first_loads.get(&block).map_or(Place::Start(block), |&load| Place::Before(load));
        let load = function.insert(place, InstData::new(Op::Load, ty), &[variable.into()]);
        first_loads.insert(block, load);
        demoted.push((phi, variable, load));
    }
    for (phi, variable, load) in demoted {
        for (slot, value) in function.operand_list(phi).into_iter().enumerate() {
            let source = function.predecessors(function.block_of(phi))[slot].block;
            if !function.pool.is_undefined(value) {
                let store =
                    InstData::new(Op::Store, Type::VOID).located(function.location(function.terminator(source)));
                function.insert(Place::End(source), store, &[variable.into(), value]);
            }
        }
        function.replace(phi, load);
    }
}
