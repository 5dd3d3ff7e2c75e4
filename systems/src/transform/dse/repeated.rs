//! Writes of what the memory already holds.

use crate::analysis::alias::{MemoryLocation, is_copy};
use crate::analysis::memory::{Access, MemorySsa, Walker};
use crate::facts::{keeps_memory_type, type_tag};
use kernmill_engine::{ConstKind, Flags, Function, Inst, Intrinsic, Op, Value};

pub(super) fn changes_nothing(function: &Function, memory: &MemorySsa, walker: &mut Walker, write: Inst) -> bool {
    let Some((access, location)) = memory.access_of(write).and_then(|a| Some((a, memory.location(a)?))) else {
        return false;
    };
    if function.flags(write).contains(Flags::ATOMIC) {
        return false;
    }
    if location.size() == Some(0) {
        return true;
    }
    if is_copy(function.op(write)) {
        return memory.source(function, access).is_some_and(|source| source.offset_from(location) == Some(0));
    }
    let value = function.operand(write, 1);
    let mut clobber_above = |access: Access| walker.clobber_of(function, memory, location, memory.defining(access));
    let load = function.definition(value).filter(|&(_, op)| op == Op::Load && function.op(write) == Op::Store);
    let load = load.filter(|&(load, _)| type_tag(function, load) == type_tag(function, write));
    let load = load.and_then(|(load, _)| memory.access_of(load));
    let is_same_place =
        |load: &Access| memory.location(*load).is_some_and(|read| read.offset_from(location) == Some(0));
    // The load lies between the clobber and the store on every path, since each dominates the next.
    if let Some(load) = load.filter(is_same_place) {
        return memory.defining(load) == memory.defining(access) || clobber_above(load) == clobber_above(access);
    }
    let may_be_written_twice = value.as_inst().is_none_or(|inst| function.use_count(inst) > 1);
    may_be_written_twice && {
        let clobber = clobber_above(access);
        let earlier = memory.inst(clobber).zip(memory.location(clobber));
        earlier.is_some_and(|(earlier, written)| {
            written.covers(location)
                && keeps_memory_type(function, earlier, write)
                && leaves_value(function, earlier, written, write, location)
        })
    }
}

/// Whether the earlier write, which covers the later, left the very bytes that the later one writes.
fn leaves_value(
    function: &Function,
    earlier: Inst,
    written: &MemoryLocation,
    later: Inst,
    location: &MemoryLocation,
) -> bool {
    const FILL: Op = Op::Intrinsic(Intrinsic::MemSet);
    let values = || (function.operand(earlier, 1), function.operand(later, 1));
    match (function.op(earlier), function.op(later)) {
        (Op::Store, Op::Store) => location.covers(written) && values().0 == values().1,
        (FILL, FILL) => values().0 == values().1,
        (FILL, Op::Store) => {
            function.pool.as_u64(values().0).is_some_and(|byte| repeats_byte(function, values().1, byte as u8))
        }
        _ => false,
    }
}

fn repeats_byte(function: &Function, value: Value, byte: u8) -> bool {
    let pool = &function.pool;
    let is_whole_bytes = pool.layout(function.type_of(value)).is_some_and(|layout| layout.bits % 8 == 0);
    is_whole_bytes
        && match pool.kind_of(value) {
            Some(ConstKind::Int(bits) | ConstKind::Float(bits)) => bits.to_u128().is_some_and(|number| {
                let length = bits.width() as usize / 8;
                length <= 16 && number.to_le_bytes()[..length].iter().all(|&each| each == byte)
            }),
            kind => byte == 0 && kind == Some(&ConstKind::Zero),
        }
}
