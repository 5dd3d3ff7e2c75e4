//! Access chains, accesses that do nothing, and loads of which one member is used.

use super::Combiner;
use crate::facts::storage_class;
use kernmill_engine::spirv::{Decoration, StorageClass};
use kernmill_engine::{Flags, Inst, InstData, Op, Payload, Place, Value};
use smallvec::SmallVec;

/// The most operands of an access chain that is made, so that joining a deep nest stays linear.
const MOST_OPERANDS: usize = 32;

impl Combiner<'_> {
    pub(super) fn join_chains(&mut self, inst: Inst) -> Option<()> {
        let function = &*self.function;
        let (inner, Op::AccessChain) = function.definition(function.operand(inst, 0))? else { return None };
        let loses_mark =
            function.meanings(inner).any(|meaning| meaning.is_identity() && !function.has_note(inst, meaning));
        if loses_mark || function.operand_count(inner) + function.operand_count(inst) > MOST_OPERANDS {
            return None;
        }
        let operands: SmallVec<[Value; 8]> = function.operands(inner).chain(function.operands(inst).skip(1)).collect();
        let data = function.data(inst).with_flags(function.flags(inst) & function.flags(inner));
        self.rewrite_as(inst, data, &operands)
    }

    /// What the memory holds serves as well as an undefined value, where it cannot be poison. HLSL stores every output,
    /// assigned or not. The store of an array or struct stays, since pipelines count on such an output being declared.
    #[inline]
    pub(super) fn drop_undefined_store(&mut self, store: Inst) {
        let function = &mut *self.function;
        let is_plain = !function.pool.target().has_poison && !function.flags(store).intersects(Flags::NOT_SIMPLE);
        let value = function.operand(store, 1);
        if is_plain && function.pool.is_undefined(value) && !super::loads::has_members(function, value) {
            let address = function.operand(store, 0);
            function.remove(store);
            function.remove_if_dead(address, |_, _| {});
            self.rewritten += 1;
        }
    }

    /// Loads of a built-in that changes, such as `RayTmaxKHR`, are ordered. One that is unused need not be.
    pub(super) fn forget_order_of_built_in(&mut self, unused: Inst) {
        let (function, pool) = (&*self.function, &self.function.pool);
        if function.op(unused) != Op::Load
            || function.flags(unused) != Flags::ORDERED
            || function.payload(unused) != Payload::NONE
        {
            return;
        }
        let Some(variable) = pool.as_global(function.operand(unused, 0)) else { return };
        let is_decorated = |kind| pool.interface().decoration(variable, kind).is_some();
        let is_input = storage_class(pool, pool.global(variable).address_type) == Some(StorageClass::Input);
        if is_input && is_decorated(Decoration::BuiltIn) && !is_decorated(Decoration::Volatile) {
            self.function.set_flags(unused, Flags::empty());
        }
    }

    pub(super) fn narrow_loads(&mut self) {
        if self.function.pool.target().has_typed_memory {
            self.split_loads();
            for extract in self.function.insts_where(|op| op == Op::Extract).collect::<Vec<_>>() {
                self.narrow_load(extract);
            }
        }
    }

    /// Loads only the part that is extracted, at the place of the wide load. For a vector that must save an instruction.
    fn narrow_load(&mut self, extract: Inst) -> Option<()> {
        let function = &*self.function;
        let (load, Op::Load) = self.sole_definition(function.operands(extract).next()?)? else { return None };
        let (data, address) = (function.data(load), function.operand(load, 0));
        // The alignment of the part is not known, as offsets are notional.
        let is_plain = !data.flags.intersects(Flags::NOT_SIMPLE | Flags::ALIGNMENT) && data.payload == Payload::NONE;
        let joins = matches!(self.sole_definition(address), Some((_, Op::AccessChain)));
        let is_worthwhile = joins || function.pool.is_aggregate(data.ty);
        if !is_plain || !is_worthwhile || function.pool.pointee(function.type_of(address)) != Some(data.ty) {
            return None;
        }
        let mut operands = function.operand_list(extract);
        operands[0] = address;
        let (ty, space) = (function.ty(extract), function.pool.address_space(function.type_of(address))?);
        let chain = InstData::new(Op::AccessChain, self.function.pool.pointer_type(space, ty)).located(data.location);
        let chain = self.function.insert(Place::Before(load), chain, &operands);
        let narrow = self.function.insert(Place::Before(load), InstData { ty, ..data }, &[chain.into()]);
        self.function.replace(extract, narrow);
        self.function.remove(load);
        self.rewritten += 1;
        self.join_chains(chain)
    }
}
