//! Which pointers and images lead to `Coherent` or `Volatile` memory, through chains, locals and calls.

use super::super::{in_order, variables};
use kernmill_engine::spirv::Decoration;
use kernmill_engine::{
    Buckets, Column, Function, Global, Id, Inst, Op, Pool, Type, TypeKind, TypeTraits, Value, entity, ids,
};
use rustc_hash::FxHashMap;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Qualifiers: u8 {
        const COHERENT = 1;
        const VOLATILE = 2;
    }
}

impl Qualifiers {
    pub fn of_decoration(kind: u32) -> Self {
        match Decoration::from_u32(kind) {
            Some(Decoration::Coherent) => Self::COHERENT,
            Some(Decoration::Volatile) => Self::VOLATILE,
            _ => Self::empty(),
        }
    }
}

entity! {
    /// A global, and after those each instruction of each function. A function stands for its result.
    struct Node = "node";
}

pub(super) struct Qualified {
    of_nodes: Column<Node, Qualifiers>,
    /// What any member of a type has, at any depth.
    inside: Column<Type, Qualifiers>,
    /// The first node of each function, and how many parameters it has.
    bodies: FxHashMap<Global, (usize, usize)>,
}

impl Qualified {
    pub fn new(pool: &Pool, functions: &[&mut Function]) -> Self {
        let (mut bodies, mut bound) = (FxHashMap::default(), pool.globals().len());
        for function in functions {
            bodies.insert(function.global(), (bound, function.params().len()));
            bound += function.inst_bound();
        }
        let mut all = Self { of_nodes: Column::filled(bound, Qualifiers::empty()), inside: Column::default(), bodies };
        let members = all.describe_types(pool);
        for variable in variables(pool) {
            let decorations = &pool.interface().annotations(variable).decorations;
            all.of_nodes[Node::new(variable.index())] =
                decorations.iter().map(|found| Qualifiers::of_decoration(found.kind)).collect();
        }
        let mut flows = Vec::new();
        for function in functions {
            all.add_function(function, &members, &mut flows);
        }

        let successors = Buckets::group(bound, flows.iter().copied());
        let mut pending: Vec<Node> = all.of_nodes.ids().filter(|&node| !all.of_nodes[node].is_empty()).collect();
        while let Some(node) = pending.pop() {
            let qualifiers = all.of_nodes[node];
            for &next in successors.of(node) {
                if !all.of_nodes[next].contains(qualifiers) {
                    all.of_nodes[next] |= qualifiers;
                    pending.push(next);
                }
            }
        }
        all
    }

    /// Of an access to all that a pointer or image leads to. The value must be as old as this analysis.
    pub fn of(&self, function: &Function, value: Value) -> Qualifiers {
        let pointee = function.pool.pointee(function.type_of(value));
        let inside = pointee.and_then(|pointee| self.inside.get(pointee)).copied().unwrap_or_default();
        inside | self.node(function, value).map_or_else(Qualifiers::empty, |node| self.of_nodes[node])
    }

    /// Returns what each member has itself.
    fn describe_types(&mut self, pool: &Pool) -> FxHashMap<(Type, u64), Qualifiers> {
        let mut members: FxHashMap<(Type, u64), Qualifiers> = FxHashMap::default();
        for ty in ids::<Type>(pool.type_bound()) {
            let mut inside = match pool.type_kind(ty) {
                TypeKind::Struct { fields, .. } => fields.iter().map(|&field| self.inside[field]).collect(),
                &TypeKind::Array { element, .. } => self.inside[element],
                _ => Qualifiers::empty(),
            };
            for found in &pool.interface().annotations(ty).decorations {
                let own = Qualifiers::of_decoration(found.kind);
                inside |= own;
                if let Some(member) = found.member.filter(|_| !own.is_empty()) {
                    *members.entry((ty, member.into())).or_default() |= own;
                }
            }
            self.inside.push(inside);
        }
        members
    }

    fn node(&self, function: &Function, value: Value) -> Option<Node> {
        match value.as_inst() {
            Some(inst) => Some(self.local(function, inst)),
            None => Some(Node::new(function.pool.as_global(value)?.index())),
        }
    }

    fn local(&self, function: &Function, inst: Inst) -> Node {
        Node::new(self.bodies[&function.global()].0 + inst.index())
    }

    fn add_function(
        &mut self,
        function: &Function,
        members: &FxHashMap<(Type, u64), Qualifiers>,
        flows: &mut Vec<(Node, Node)>,
    ) {
        let pool = &function.pool;
        let is_handle = |ty: Type| pool.type_traits(ty).contains(TypeTraits::HANDLE);
        let leads_to_memory = |ty: Type| is_handle(ty) || pool.address_space(ty).is_some();
        for inst in function.params().chain(in_order(function)) {
            let (node, op) = (self.local(function, inst), function.op(inst));
            let source = |index: usize| {
                let operand = function.operand(inst, index);
                self.node(function, operand).filter(|_| leads_to_memory(function.type_of(operand)))
            };
            let mut own: Qualifiers = function.decorations(inst).map(Qualifiers::of_decoration).collect();
            match op {
                Op::Call => {
                    let Some(callee) = function.callee(inst) else { continue };
                    let (first, count) = self.bodies.get(&callee).copied().unwrap_or_default();
                    flows.extend((0..count).filter_map(|index| Some((source(index)?, Node::new(first + index)))));
                    flows.push((Node::new(callee.index()), node));
                }
                Op::Return if function.operand_count(inst) == 1 => {
                    flows.extend(source(0).map(|result| (result, Node::new(function.global().index()))))
                }
                // Before HLSL is legalized, a local may hold an image or the address of a buffer.
                Op::Store if is_logical(pool, function.type_of(function.operand(inst, 1))) => {
                    flows.extend(source(1).zip(source(0)))
                }
                // An address that a buffer holds leads to other memory than that buffer.
                Op::Load if !is_logical(pool, function.ty(inst)) => {}
                _ if leads_to_memory(function.ty(inst)) => {
                    flows.extend((0..function.operand_count(inst)).filter_map(source).map(|from| (from, node)))
                }
                _ => {}
            }
            if op == Op::AccessChain {
                let entered = function.address_steps(inst).filter_map(|step| step.within.zip(pool.as_u64(step.index)));
                own.extend(entered.filter_map(|member| members.get(&member).copied()));
            }
            self.of_nodes[node] = own;
        }
    }
}

fn is_logical(pool: &Pool, ty: Type) -> bool {
    pool.type_traits(ty).intersects(TypeTraits::HANDLE | TypeTraits::LOGICAL_POINTER)
}
