//! What pointers are based on, and which of those objects escape.

use super::decompose::{BaseData, derived_from, space_of};
use super::location::{Base, MemoryLocation};
use super::{Aliases, holds_pointers, passed_operands};
use kernmill_engine::{
    Attributes, Buckets, CastOp, Column, ConstKind, Function, Global, GlobalKind, Id, Inst, Intrinsic, Linkage, Op,
    Type, Value, ValueFacts, entity,
};

entity! {
    pub(super) struct Object = "object";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A variable of the function, which starts undefined.
    Local,
    /// The fresh memory that a call returns.
    Allocation,
    /// A parameter that points at the function's own copy of the argument.
    Copied,
    /// A parameter that is the only way to what is written through it.
    Exclusive,
    Parameter,
    Global,
    /// Any other pointer. It may point into any object that escapes.
    Unknown,
}

impl Origin {
    /// Whether no pointer that existed before the call can point into it.
    #[inline]
    pub fn belongs_to_call(self) -> bool {
        matches!(self, Self::Local | Self::Allocation | Self::Copied | Self::Exclusive)
    }
}

#[derive(Clone, Debug)]
pub(super) struct ObjectData {
    pub value: Value,
    pub root: Base,
    pub origin: Origin,
    pub escapes: bool,
    pub is_returned: bool,
    pub is_constant: bool,
    /// Whether it overlaps no other object of which this is true.
    pub stands_apart: bool,
    pub binding: Option<(u32, u32)>,
    pub size: Option<u64>,
    /// How many bytes from its start can always be read.
    pub dereferenceable: u64,
    pub alignment: u64,
}

impl ObjectData {
    fn unknown(value: Value, root: Base) -> Self {
        Self {
            value,
            root,
            origin: Origin::Unknown,
            escapes: true,
            is_returned: false,
            is_constant: false,
            stands_apart: false,
            binding: None,
            size: None,
            dereferenceable: 0,
            alignment: 1,
        }
    }

    fn with_origin(self, origin: Origin) -> Self {
        let is_own = origin.belongs_to_call();
        Self { origin, escapes: !is_own, stands_apart: is_own || origin == Origin::Global, ..self }
    }

    fn holding(self, function: &Function, ty: Type, alignment: Option<u64>) -> Self {
        let (pool, layout) = (&function.pool, function.pool.layout(ty));
        // A struct that ends in an array of unknown length still has its other fields.
        let fixed_part = || pool.field_offsets(ty).last().copied().unwrap_or(0);
        let size = layout.map(|layout| layout.stride);
        let alignment = alignment.or(layout.map(|layout| layout.alignment)).unwrap_or(1);
        Self { size, dereferenceable: size.unwrap_or_else(fixed_part), alignment, ..self }
    }

    fn describe_local(self, function: &Function, alloca: Inst) -> Self {
        let is_single = function.operands(alloca).all(|count| function.pool.as_u64(count) == Some(1));
        let local = self.with_origin(Origin::Local);
        match is_single {
            true => local.holding(function, function.allocated_type(alloca), function.flags(alloca).alignment()),
            false => local,
        }
    }

    fn describe_parameter(self, function: &Function, facts: &ValueFacts) -> Self {
        let alignment = facts.alignment.map_or(1, u64::from);
        if let Some(ty) = facts.by_value {
            return self.with_origin(Origin::Copied).holding(function, ty, Some(alignment));
        }
        let is_exclusive = facts.attributes.contains(Attributes::NO_ALIAS);
        Self {
            is_constant: is_exclusive && facts.attributes.contains(Attributes::NOT_WRITTEN),
            dereferenceable: facts.dereferenceable,
            alignment,
            ..self.with_origin(if is_exclusive { Origin::Exclusive } else { Origin::Parameter })
        }
    }

    fn describe_global(self, function: &Function, global: Global) -> Self {
        let data = function.pool.global(global);
        match data.kind {
            GlobalKind::Alias => self,
            GlobalKind::Function => self.with_origin(Origin::Global),
            GlobalKind::Variable => {
                let variable = self.with_origin(Origin::Global);
                let variable = variable.holding(function, data.ty, data.facts.alignment.map(u64::from));
                let may_be_absent = matches!(data.linkage, Linkage::Interposable { .. }) && data.initializer.is_none();
                Self {
                    is_constant: data.facts.attributes.contains(Attributes::NOT_WRITTEN),
                    stands_apart: !data.facts.attributes.contains(Attributes::ALIASED),
                    binding: data.binding,
                    // Memory that is defined elsewhere may be larger than its type says.
                    size: variable.size.filter(|_| data.linkage.is_definitive() && data.initializer.is_some()),
                    dereferenceable: if may_be_absent { 0 } else { variable.dereferenceable },
                    ..variable
                }
            }
        }
    }

    /// Whether it belongs to this call, and a pointer into the other cannot have come from it.
    #[inline]
    pub fn is_hidden_from(&self, other: &Self, has_escaped: bool) -> bool {
        self.origin.belongs_to_call() && (other.origin != Origin::Unknown || !has_escaped)
    }

    #[inline]
    pub fn is_other_global_than(&self, function: &Function, other: &Self) -> bool {
        if (self.origin, other.origin) != (Origin::Global, Origin::Global) {
            return false;
        }
        let is_aliased = |object: &Self| {
            let global = function.pool.as_global(object.value).map(|global| function.pool.global(global));
            global.is_some_and(|global| global.facts.attributes.contains(Attributes::ALIASED))
        };
        let share_binding = self.binding.is_some() && self.binding == other.binding;
        !(share_binding || (is_aliased(self) && is_aliased(other)))
    }

    /// An access lies within one object, so it cannot touch a smaller one.
    #[inline]
    pub fn is_too_small_for(&self, location: &MemoryLocation) -> bool {
        self.stands_apart && self.size.zip(location.size()).is_some_and(|(whole, size)| whole < size)
    }
}

/// What a phi or select may point into, as far as its operands have been followed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Targets {
    Nothing,
    Only(Object),
    Several,
}

impl Aliases {
    /// Makes an object of a pointer that is derived from no other, and returns its root.
    pub(super) fn add_object(&mut self, function: &Function, pointer: Value) -> Base {
        let root = self.bases.next_id();
        let object = ObjectData::unknown(pointer, root);
        let result_facts = |inst| &function.payload_data(inst).result;
        let mut object = match (function.definition(pointer), function.pool.kind_of(pointer)) {
            (Some((inst, Op::Alloca)), _) => object.describe_local(function, inst),
            (Some((inst, Op::Param)), _) => object.describe_parameter(function, result_facts(inst)),
            (Some((inst, Op::Call | Op::Invoke)), _)
                if result_facts(inst).attributes.contains(Attributes::NO_ALIAS) =>
            {
                object.with_origin(Origin::Allocation)
            }
            (_, Some(&ConstKind::Global(global))) => object.describe_global(function, global),
            (_, Some(ConstKind::Table(_))) => ObjectData { is_constant: true, ..object.with_origin(Origin::Global) },
            _ => object,
        };
        if let Some(binding) = object.binding.filter(|_| object.stands_apart) {
            object.stands_apart = self.bindings.insert(binding);
        }
        let (object, space) = (self.objects.push(object), space_of(function, pointer));
        self.bases.push(BaseData { object, frame: root, parent: None, value: pointer.as_inst(), space, depth: 0 })
    }

    /// Takes apart the addresses of the instructions added since the last call, and notes what they let escape.
    pub fn catch_up(&mut self, function: &Function) {
        let first = std::mem::replace(&mut self.surveyed, function.inst_bound());
        self.survey(function, (first..function.inst_bound()).map(Inst::new), first == 0);
    }

    /// Only a survey of the whole function can tell that a phi or select stays within one object.
    pub(super) fn survey(&mut self, function: &Function, insts: impl Iterator<Item = Inst>, is_whole: bool) {
        let (mut merges, mut leaked, mut returned) = (Vec::new(), Vec::new(), Vec::new());
        for inst in insts {
            let is_pointer = |value: &Value| holds_pointers(function, function.type_of(*value));
            let mut visit = |value: Value| self.decompose(function, value).base;
            match function.op(inst) {
                Op::Binary(_) | Op::Unary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::Jump | Op::Branch | Op::Switch => {}
                Op::Removed | Op::Param | Op::Debug(_) | Op::Alloca | Op::AccessChain | Op::Extract => {}
                Op::Cast(CastOp::PointerToAddress) => {}
                Op::Load => _ = visit(function.operand(inst, 0)),
                Op::Store => {
                    visit(function.operand(inst, 0));
                    leaked.extend(Some(function.operand(inst, 1)).filter(is_pointer).map(|value| (inst, visit(value))));
                }
                Op::Phi | Op::Select if is_pointer(&inst.into()) => merges.push(inst),
                Op::Phi | Op::Select => {}
                Op::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc) => {}
                Op::Offset | Op::Copy | Op::Cast(_) if derived_from(function, inst.into()).is_some() => {}
                Op::Return => returned.extend(function.operands(inst).filter(is_pointer).map(visit)),
                Op::Intrinsic(Intrinsic::ScopeDeclaration) => self.declares_scopes = true,
                Op::Intrinsic(_) => function.operands(inst).filter(is_pointer).for_each(|value| _ = visit(value)),
                _ => {
                    let facts = &function.payload_data(inst).arguments;
                    for (index, value) in passed_operands(function, inst).filter(|(_, value)| is_pointer(value)) {
                        let is_lent = |facts: &ValueFacts| {
                            facts.attributes.contains(Attributes::NO_CAPTURE) || facts.by_value.is_some()
                        };
                        leaked.extend(Some((inst, visit(value))).filter(|_| !facts.get(index).is_some_and(is_lent)));
                    }
                }
            }
        }
        self.follow_merges(function, &merges, is_whole, &mut leaked);
        for (inst, base) in leaked {
            let object = &mut self.objects[self.bases[base].object];
            object.escapes = true;
            self.leaks.extend(object.origin.belongs_to_call().then_some((inst, object.value)));
        }
        returned.into_iter().for_each(|base| self.objects[self.bases[base].object].is_returned = true);
    }

    /// Puts each phi and select whose operands all point into one object into that object. The operands of any other
    /// are `leaked`, since it stays a pointer of unknown origin.
    fn follow_merges(&mut self, function: &Function, merges: &[Inst], may_join: bool, leaked: &mut Vec<(Inst, Base)>) {
        if merges.is_empty() {
            return;
        }
        let mut flows = Vec::new();
        for &merge in merges {
            let into = self.decompose(function, merge.into()).base;
            let operands = function.operands(merge).skip(usize::from(function.op(merge) == Op::Select));
            for operand in operands.filter(|&operand| !function.pool.is_undefined(operand)) {
                let from = self.decompose(function, operand).base;
                flows.push((self.bases[from].object, self.bases[into].object));
            }
        }
        if !may_join {
            let leak =
                |&(from, into): &(Object, Object)| Some((self.objects[into].value.as_inst()?, self.objects[from].root));
            return leaked.extend(flows.iter().filter_map(leak));
        }
        let targets = self.find_targets(function, &flows);
        for base in self.bases.values_mut() {
            if let Targets::Only(object) = targets[base.object] {
                base.object = object;
            }
        }
        let lost = flows.iter().filter(|&&(_, into)| !matches!(targets[into], Targets::Only(_)));
        leaked.extend(
            lost.filter_map(|&(from, into)| Some((self.objects[into].value.as_inst()?, self.objects[from].root))),
        );
    }

    /// An optimistic solution, in which each merge changes at most twice.
    fn find_targets(&self, function: &Function, flows: &[(Object, Object)]) -> Column<Object, Targets> {
        let start = |(object, data): (Object, &ObjectData)| match function.definition(data.value) {
            Some((_, Op::Phi | Op::Select)) => Targets::Nothing,
            _ => Targets::Only(object),
        };
        let mut targets: Column<Object, Targets> = self.objects.iter().map(start).collect();
        let merges_of = Buckets::group(targets.len(), flows.iter().copied());
        let mut pending: Vec<Object> = targets.ids().filter(|&object| targets[object] != Targets::Nothing).collect();
        while let Some(from) = pending.pop() {
            for &into in merges_of.of(from) {
                let joined = match targets[into] {
                    Targets::Nothing => targets[from],
                    known if known == targets[from] => known,
                    _ => Targets::Several,
                };
                if std::mem::replace(&mut targets[into], joined) != joined {
                    pending.push(into);
                }
            }
        }
        targets
    }
}
