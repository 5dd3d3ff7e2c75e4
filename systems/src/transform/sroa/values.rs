//! Splitting phis and selects of structs and arrays by member.
//!
//! An extract asks for one member of a value. The question goes back through inserts, constructs, logical copies, phis
//! and selects, and builds a graph of members. Joins that only pass one member on are dropped from that graph before
//! any instruction is made, so a struct that passes a hundred joins gets phis only for the members that change.
//!
//! A round takes off one level of nesting. When the budget runs out, a member is extracted from the value reached.

use crate::Job;
use kernmill_engine::{
    Block, Column, Function, IdSet, Inst, InstData, Intrinsic, Meaning, Meter, Op, Place, Type, TypeKind, TypeTraits,
    Value, entity,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const LOGICAL_COPY: Op = Op::Intrinsic(Intrinsic::CopyLogical);
const ROUNDS: usize = 12;
/// Longer arrays stay whole.
const MOST_ELEMENTS: u64 = 64;
const STEPS_PER_INSTRUCTION: usize = 96;

pub(super) fn split_joins(function: &mut Function, job: &mut Job) {
    let has_work = |function: &Function| {
        let mut joins = function.insts_where(|op| matches!(op, Op::Phi | Op::Select | LOGICAL_COPY));
        joins.any(|inst| builds_aggregate(function, inst))
    };
    if !function.pool.target().constructs_composites || !has_work(function) {
        return;
    }
    let mut budget = job.meter.with_budget(STEPS_PER_INSTRUCTION * function.inst_count() + (1 << 16));
    for _ in job.meter.rounds(ROUNDS) {
        job.work(function.inst_count());
        let before = function.revision();
        let survey = Survey::new(function);
        let phis = Graph::new(function, &survey, &mut budget).answer();
        job.count("member-joins", phis);
        remove_unused_builders(function);
        if function.revision() == before || budget.ran_out() || !has_work(function) {
            return;
        }
    }
}

/// Whether the instruction makes a struct or array from values whose members can be followed.
fn builds_aggregate(function: &Function, inst: Inst) -> bool {
    let (pool, op, ty) = (&function.pool, function.op(inst), function.ty(inst));
    let is_followed = match (op, pool.type_kind(ty)) {
        (LOGICAL_COPY, TypeKind::Struct { .. } | TypeKind::Array { .. }) => !function.is_view(inst),
        (Op::Phi | Op::Select | Op::Insert | Op::Construct | Op::Copy, TypeKind::Struct { .. }) => true,
        (Op::Phi | Op::Select | Op::Insert | Op::Construct | Op::Copy, TypeKind::Array { .. }) => {
            pool.part_count(ty).is_some_and(|count| count <= MOST_ELEMENTS)
        }
        _ => false,
    };
    let stays_whole = TypeTraits::STORAGE_ONLY | TypeTraits::TOKEN | TypeTraits::LANE_SPREAD;
    is_followed && !pool.type_traits(ty).intersects(stays_whole)
}

/// The builders that anything but a builder or an ignored user needs, directly or through other builders.
fn needed_builders(function: &Function, builders: &IdSet<Inst>, ignores: impl Fn(Op) -> bool) -> IdSet<Inst> {
    let mut needed = IdSet::new(function.inst_bound());
    let mut pending: Vec<Inst> = Vec::new();
    for root in function.all_insts().filter(|&inst| !builders.contains(inst) && !ignores(function.op(inst))) {
        pending.push(root);
        while let Some(user) = pending.pop() {
            let used = function.operands(user).filter_map(Value::as_inst);
            pending.extend(used.filter(|&used| builders.contains(used) && needed.insert(used)));
        }
    }
    needed
}

/// Cycles of phis among them too.
fn remove_unused_builders(function: &mut Function) {
    let builders: IdSet<Inst> = function.all_insts().filter(|&inst| builds_aggregate(function, inst)).collect();
    let needed = needed_builders(function, &builders, |_| false);
    let mut parts = Vec::new();
    for inst in builders.iter().filter(|&inst| !needed.contains(inst)) {
        parts
            .extend(function.operands(inst).filter(|part| part.as_inst().is_some_and(|part| !builders.contains(part))));
        function.remove(inst);
    }
    for part in parts {
        function.remove_if_dead(part, |_, _| {});
    }
}

/// What one round works on.
struct Survey {
    /// The instructions that members are followed through, each with its place in an order of definitions before uses.
    ranks: FxHashMap<Inst, u32>,
    extracts: Vec<Inst>,
    /// The operands that take a joined struct whole, and get one that is put together from its members.
    whole_uses: Vec<(Inst, usize)>,
}

impl Survey {
    fn new(function: &Function) -> Self {
        let order = function.structural_order();
        let insts = || order.iter().flat_map(|&block| function.insts(block));
        let builders: IdSet<Inst> = insts().filter(|&inst| builds_aggregate(function, inst)).collect();
        let needed = needed_builders(function, &builders, |op| op == Op::Extract);
        let is_built = |value: Value| value.as_inst().is_some_and(|inst| builders.contains(inst));

        // A join that is needed whole stays if it is an array, or if it only chooses between whole values.
        let mut joined = IdSet::new(function.inst_bound());
        let mut ranks = FxHashMap::default();
        let (mut extracts, mut whole_uses, mut members) = (Vec::new(), Vec::new(), 0);
        for inst in insts() {
            let op = function.op(inst);
            let is_joined = |value: Value| value.as_inst().is_some_and(|inst| joined.contains(inst));
            if op == Op::Extract {
                extracts.extend(is_built(function.operand(inst, 0)).then_some(inst));
                continue;
            }
            if builders.contains(inst) {
                let is_join = matches!(op, Op::Phi | Op::Select);
                let is_struct = matches!(function.pool.type_kind(function.ty(inst)), TypeKind::Struct { .. });
                if is_join && needed.contains(inst) && !(is_struct && function.operands(inst).any(is_built)) {
                    continue;
                }
                ranks.insert(inst, ranks.len() as u32);
                if is_join || (matches!(op, Op::Insert | Op::Copy) && is_joined(function.operand(inst, 0))) {
                    joined.insert(inst);
                    continue;
                }
                if !needed.contains(inst) {
                    continue;
                }
            }
            for (index, operand) in function.operands(inst).enumerate().filter(|&(_, operand)| is_joined(operand)) {
                whole_uses.push((inst, index));
                members += function.pool.part_count(function.type_of(operand)).unwrap_or(0) as usize;
            }
        }

        // Putting that many together would cost more than the joins do.
        if members > 2 * function.inst_count() + 64 {
            whole_uses.clear();
            ranks.retain(|&inst, _| !needed.contains(inst) || !matches!(function.op(inst), Op::Phi | Op::Select));
        }
        Self { ranks, extracts, whole_uses }
    }
}

entity! {
    /// One member of one or more values.
    struct Node = "node";
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Member {
    Known(Value),
    /// That member of a value that is not followed, such as a load.
    Extracted(Value, u64),
    /// That member of a phi, a select, an insert deeper into it, or a logical copy that changes its type.
    Derived(Inst, u64),
}

struct NodeData {
    member: Member,
    inputs: SmallVec<[Node; 2]>,
    /// The node that it equals, which may be itself.
    leader: Node,
    value: Value,
}

struct Graph<'a> {
    function: &'a mut Function,
    survey: &'a Survey,
    budget: &'a mut Meter,
    nodes: Column<Node, NodeData>,
    by_member: FxHashMap<Member, Node>,
}

impl<'a> Graph<'a> {
    fn new(function: &'a mut Function, survey: &'a Survey, budget: &'a mut Meter) -> Self {
        Self { function, survey, budget, nodes: Column::default(), by_member: FxHashMap::default() }
    }

    /// Rewrites the extracts and the whole uses. Returns how many phis and selects it made.
    fn answer(mut self) -> usize {
        let survey = self.survey;
        let mut extracts = Vec::with_capacity(survey.extracts.len());
        for &extract in &survey.extracts {
            let (whole, index) = (self.function.operand(extract, 0), self.index_at(extract, 1));
            let node = self.follow(whole, index);
            if self.nodes[node].member != Member::Extracted(whole, index) {
                extracts.push((extract, node));
            }
        }
        let mut wholes = Vec::with_capacity(survey.whole_uses.len());
        for &(user, at) in &survey.whole_uses {
            let whole = self.function.operand(user, at);
            let count = self.function.pool.part_count(self.function.type_of(whole)).unwrap_or(0);
            wholes.push((user, at, (0..count).map(|index| self.follow(whole, index)).collect::<Vec<_>>()));
        }
        let derived = self.find_inputs();
        if self.budget.ran_out() {
            wholes.clear();
        }
        self.drop_trivial_joins(&derived);

        let mut wanted: Vec<Node> = extracts.iter().map(|&(_, node)| node).collect();
        let plans: Vec<_> = wholes.iter().map(|(user, at, members)| self.plan_whole(*user, *at, members)).collect();
        wanted.extend(plans.iter().flat_map(|(_, changed)| changed).map(|&(_, node)| node));
        let joins = self.make_values(wanted, &derived);

        for ((user, at, _), (base, changed)) in wholes.into_iter().zip(plans) {
            self.rebuild(user, at, base, &changed);
        }
        for (extract, node) in extracts {
            let mut operands = self.function.operand_list(extract);
            operands.remove(1);
            operands[0] = self.value(node);
            if operands.len() == 1 {
                self.function.replace(extract, operands[0]);
            } else {
                self.function.set_operands(extract, &operands);
            }
        }
        joins
    }

    fn index_at(&self, inst: Inst, at: usize) -> u64 {
        self.function.pool.as_u64(self.function.operand(inst, at)).expect("the verifier checks indices")
    }

    fn member_type(&self, whole: Value, index: u64) -> Type {
        self.function.pool.part_type(self.function.type_of(whole), index).expect("the verifier checks indices")
    }

    /// Goes back to where the member is made or joined.
    fn follow(&mut self, mut whole: Value, mut index: u64) -> Node {
        let member = loop {
            let followed = whole.as_inst().filter(|inst| self.survey.ranks.contains_key(inst));
            let Some(inst) = followed.filter(|_| self.budget.spend(1)) else {
                let part = whole.as_const().and_then(|constant| self.function.pool.const_part(constant, index));
                break part.map_or(Member::Extracted(whole, index), |part| Member::Known(part.into()));
            };
            let operand = |at| self.function.operand(inst, at);
            let given = match self.function.op(inst) {
                Op::Construct => operand(index as usize),
                Op::Insert if self.index_at(inst, 2) == index && self.function.operand_count(inst) == 3 => operand(1),
                Op::Insert if self.index_at(inst, 2) != index => {
                    whole = operand(0);
                    continue;
                }
                Op::Copy | LOGICAL_COPY => {
                    match self.function.pool.part_type(self.function.type_of(operand(0)), index) {
                        Some(ty) if ty == self.member_type(whole, index) => whole = operand(0),
                        Some(ty) if self.function.pool.is_aggregate(ty) => break Member::Derived(inst, index),
                        _ => break Member::Extracted(whole, index),
                    }
                    continue;
                }
                _ => break Member::Derived(inst, index),
            };
            // A member that was only taken out and put back is still the same member.
            match self.function.definition(given) {
                Some((extract, Op::Extract))
                    if self.function.operand_count(extract) == 2 && self.is_member(extract) =>
                {
                    (whole, index) = (self.function.operand(extract, 0), self.index_at(extract, 1));
                }
                _ => break Member::Known(given),
            }
        };
        *self.by_member.entry(member).or_insert_with(|| {
            let leader = self.nodes.next_id();
            self.nodes.push(NodeData { member, inputs: SmallVec::new(), leader, value: Value::UNSET })
        })
    }

    fn is_member(&self, extract: Inst) -> bool {
        let ty = self.function.type_of(self.function.operand(extract, 0));
        matches!(self.function.pool.type_kind(ty), TypeKind::Struct { .. } | TypeKind::Array { .. })
    }

    /// Completes the graph, and returns its derived nodes with each after its inputs, those of phis apart.
    fn find_inputs(&mut self) -> Vec<(Node, Inst, u64)> {
        let (mut derived, mut next) = (Vec::new(), 0);
        while (next as usize) < self.nodes.len() {
            let node = Node::at(next);
            next += 1;
            let Member::Derived(inst, index) = self.nodes[node].member else { continue };
            let sources = match self.function.op(inst) {
                Op::Phi => 0..self.function.operand_count(inst),
                Op::Select => 1..3,
                _ => 0..1,
            };
            if !self.budget.spend(sources.len()) {
                self.nodes[node].member = Member::Extracted(inst.into(), index);
                continue;
            }
            for at in sources {
                let input = self.follow(self.function.operand(inst, at), index);
                self.nodes[node].inputs.push(input);
            }
            derived.push((node, inst, index));
        }
        derived.sort_by_cached_key(|(_, inst, _)| self.survey.ranks[inst]);
        derived
    }

    fn leader(&mut self, mut node: Node) -> Node {
        while self.nodes[node].leader != node {
            let next = self.nodes[node].leader;
            self.nodes[node].leader = self.nodes[next].leader;
            node = next;
        }
        node
    }

    fn value(&mut self, node: Node) -> Value {
        let leader = self.leader(node);
        self.nodes[leader].value
    }

    /// Each sweep settles one more level of loops. What is left after the last is for `newgvn`.
    fn drop_trivial_joins(&mut self, derived: &[(Node, Inst, u64)]) {
        const SWEEPS: usize = 16;
        let is_join = |inst| matches!(self.function.op(inst), Op::Phi | Op::Select);
        let mut joins: Vec<Node> = derived.iter().filter(|entry| is_join(entry.1)).map(|entry| entry.0).collect();
        for _ in 0..SWEEPS {
            let before = joins.len();
            joins.retain(|&join| {
                let only = self.only_input(join);
                self.nodes[join].leader = only.unwrap_or(join);
                only.is_none()
            });
            if joins.len() == before {
                break;
            }
        }
    }

    fn only_input(&mut self, join: Node) -> Option<Node> {
        let mut only = None;
        for at in 0..self.nodes[join].inputs.len() {
            let input = self.leader(self.nodes[join].inputs[at]);
            if input != join && *only.get_or_insert(input) != input {
                return None;
            }
        }
        only
    }

    /// The value that at least half of the members still come from, if there is one, and the members that it lacks.
    fn plan_whole(&mut self, user: Inst, at: usize, members: &[Node]) -> (Option<Value>, Vec<(u64, Node)>) {
        let ty = self.function.type_of(self.function.operand(user, at));
        let mut all: Vec<(u64, Node)> = (0..).zip(members).map(|(index, &node)| (index, self.leader(node))).collect();
        let source = |&(index, node): &(u64, Node)| match self.nodes[node].member {
            Member::Extracted(whole, from) if from == index && self.function.type_of(whole) == ty => Some(whole),
            _ => None,
        };
        let base = all.iter().find_map(source);
        if base.is_none() || 2 * all.iter().filter(|member| source(member) == base).count() < all.len() {
            return (None, all);
        }
        all.retain(|member| source(member) != base);
        (base, all)
    }

    /// Gives a value to the wanted nodes and to all that they need. Returns how many phis and selects that took.
    fn make_values(&mut self, mut pending: Vec<Node>, derived: &[(Node, Inst, u64)]) -> usize {
        let mut needed = IdSet::new(self.nodes.len());
        while let Some(node) = pending.pop() {
            let node = self.leader(node);
            if needed.insert(node) {
                pending.extend(&self.nodes[node].inputs);
            }
        }
        for node in needed.iter() {
            self.nodes[node].value = match self.nodes[node].member {
                Member::Known(value) => value,
                Member::Extracted(whole, index) => self.extract(whole, index),
                Member::Derived(..) => continue,
            };
        }
        let (mut phis, mut joins) = (Vec::new(), 0);
        for &(node, inst, index) in derived.iter().filter(|entry| needed.contains(entry.0)) {
            let made = self.derive(node, inst, index);
            self.nodes[node].value = made.into();
            phis.extend((self.function.op(made) == Op::Phi).then_some((node, made)));
            joins += usize::from(matches!(self.function.op(made), Op::Phi | Op::Select));
        }
        for (node, phi) in phis {
            for slot in 0..self.nodes[node].inputs.len() {
                let value = self.value(self.nodes[node].inputs[slot]);
                self.function.set_operand(phi, slot, value);
            }
        }
        joins
    }

    /// It stands by the definition, since it serves all later places.
    fn extract(&mut self, whole: Value, index: u64) -> Value {
        let location = whole.as_inst().and_then(|inst| self.function.location(inst));
        let data = InstData::new(Op::Extract, self.member_type(whole, index)).located(location);
        let operands = [whole, self.function.pool.index(index as u32).into()];
        let place = whole.as_inst().map_or(Place::Start(Block::ENTRY), Place::After);
        self.function.insert(place, data, &operands).into()
    }

    /// Does to one member what the instruction does to the whole.
    fn derive(&mut self, node: Node, inst: Inst, index: u64) -> Inst {
        let (whole, ty) = (self.function.data(inst), self.member_type(inst.into(), index));
        let notes = self.function.pool.retain_notes(whole.notes, |meaning| meaning == Meaning::Relaxed);
        if whole.op == Op::Phi {
            let phi = self.function.add_unset_phi(self.function.block_of(inst), ty);
            self.function.set_notes(phi, notes);
            return phi;
        }
        let mut operands = self.function.operand_list(inst);
        let first = usize::from(whole.op == Op::Select);
        for at in 0..self.nodes[node].inputs.len() {
            operands[first + at] = self.value(self.nodes[node].inputs[at]);
        }
        if whole.op == Op::Insert {
            operands.remove(2);
        }
        let data = InstData { notes, ..InstData::new(whole.op, ty).located(whole.location) };
        self.function.insert(Place::Before(inst), data, &operands)
    }

    fn rebuild(&mut self, user: Inst, at: usize, base: Option<Value>, members: &[(u64, Node)]) {
        let ty = self.function.type_of(self.function.operand(user, at));
        let (place, location) = (Place::Before(user), self.function.location(user));
        let values: Vec<Value> = members.iter().map(|&(_, node)| self.value(node)).collect();
        let Some(mut whole) = base else {
            let whole = self.function.insert(place, InstData::new(Op::Construct, ty).located(location), &values);
            return self.function.set_operand(user, at, whole);
        };
        for (&(index, _), value) in members.iter().zip(values) {
            let operands = [whole, value, self.function.pool.index(index as u32).into()];
            whole = self.function.insert(place, InstData::new(Op::Insert, ty).located(location), &operands).into();
        }
        self.function.set_operand(user, at, whole);
    }
}
