use fastrand::Rng;
use kernmill_engine::{Block, Function, Inst, InstData, Meter, Op, Place, Tuning, Type, Value};
use kernmill_scenes::random_graph;
use kernmill_systems::analysis::Dominators;
use kernmill_systems::analysis::memory::{Access, AccessKind, MemorySsa, Updater};
use kernmill_testkit::on_small_stack;

fn build(function: &Function) -> MemorySsa {
    MemorySsa::new(function, &Dominators::new(function, Tuning::default()))
}

fn add_access(function: &mut Function, place: Place, is_store: bool) -> Inst {
    let buffer = function.params().next().expect("a kernel has a buffer").into();
    let zero = function.pool.int(Type::I32, 0).into();
    match is_store {
        true => function.insert(place, InstData::new(Op::Store, Type::VOID), &[buffer, zero]),
        false => function.insert(place, InstData::new(Op::Load, Type::I32), &[buffer]),
    }
}

/// A function and its MemorySSA under random edits.
struct Editor {
    rng: Rng,
    function: Function,
    memory: MemorySsa,
    updater: Updater,
}

impl Editor {
    fn block(&mut self) -> Block {
        self.function.blocks().nth(self.rng.usize(..self.function.block_count())).expect("a block")
    }

    fn inst(&mut self) -> Inst {
        let block = self.block();
        let insts: Vec<Inst> = self.function.body(block).collect();
        insts[self.rng.usize(..insts.len())]
    }

    fn edit(&mut self) {
        let (inst, other, block) = (self.inst(), self.inst(), self.block());
        let Self { rng, function, memory, updater } = self;
        let (home, is_unused_access) =
            (function.block_of(inst), memory.access_of(inst).is_some() && function.use_count(inst) == 0);
        let edge = (!function.successors(home).is_empty()).then(|| rng.usize(..function.successors(home).len()));
        match (rng.u8(..12), edge) {
            (0..3, _) => {
                let added = add_access(function, Place::Before(inst), rng.bool());
                assert!(updater.inserted(function, memory, added).is_some());
            }
            (3..6, _) if is_unused_access => {
                function.remove(inst);
                updater.removed(memory, inst);
            }
            (6, _) if is_unused_access && inst != other => {
                function.move_to(inst, Place::Before(other));
                updater.moved(function, memory, inst);
            }
            (7, Some(edge)) => {
                let tail = if rng.bool() { function.split_block(inst) } else { function.split_edge(home, edge) };
                updater.split(function, tail);
            }
            (8 | 9, _) if matches!(function.predecessors(home), [only] if only.block != home && function.successors(only.block).len() == 1) =>
            {
                let head = function.merge_into_predecessor(home);
                updater.merged(function, head);
            }
            (10, Some(edge)) if block != Block::ENTRY => {
                updater.edge_removed(function.successor(home, edge));
                function.redirect(home, edge, block, &[]);
                updater.edge_added(block);
            }
            (11, Some(0)) if block != Block::ENTRY && function.op(function.terminator(home)) == Op::Switch => {
                let case = function.pool.int(Type::I32, rng.i64(1000..1 << 30));
                function.add_case(home, case.into(), block, &[]);
                updater.edge_added(block);
            }
            _ => {}
        }
    }
}

#[test]
fn after_random_edits_it_equals_a_fresh_one() {
    let mut phis = 0;
    for seed in 0..300 {
        let function = random_graph(seed, 3 + seed as usize % 20).functions.remove(0);
        let (memory, rng) = (build(&function), Rng::with_seed(seed));
        let mut editor = Editor { rng, function, memory, updater: Updater::default() };
        for batch in 0..40 {
            (0..if seed % 3 == 0 { 1 } else { editor.rng.usize(1..8) }).for_each(|_| editor.edit());
            let Editor { function, memory, updater, .. } = &mut editor;
            std::mem::take(updater).finish(function, memory, &mut Meter::default());
            assert!(memory.has_shape_of(&build(function), function), "seed {seed}, batch {batch}:\n{function}");
            phis += memory.accesses().filter(|&access| memory.kind(access) == AccessKind::Phi).count();
        }
    }
    assert!(phis > 5000, "the edits made only {phis} phis");
}

/// A kernel that ends in that many blocks, each of which leads to the next and perhaps also to the one after.
fn chain(length: usize, skips: bool) -> (Function, Block) {
    let mut function = random_graph(0, 1).functions.remove(0);
    function.remove_terminator(Block::ENTRY);
    let blocks: Vec<Block> = [Block::ENTRY].into_iter().chain((0..length).map(|_| function.add_block())).collect();
    let condition = Value::from(function.pool.undef(Type::BOOL));
    for at in 0..length {
        match blocks.get(at + 1..at + 3).filter(|_| skips && at % 2 == 0) {
            Some(targets) => {
                function.terminate(blocks[at], InstData::new(Op::Branch, Type::VOID), &[condition], targets)
            }
            None => function.jump(blocks[at], blocks[at + 1], &[]),
        };
    }
    function.terminate(blocks[length], InstData::new(Op::Return, Type::VOID), &[], &[]);
    (function, blocks[length])
}

fn insert_alone(function: &mut Function, memory: &mut MemorySsa, block: Block, is_store: bool) -> (Access, usize) {
    let (inst, mut updater) = (add_access(function, Place::End(block), is_store), Updater::default());
    let access = updater.inserted(function, memory, inst).expect("it touches memory");
    let mut meter = Meter::default();
    updater.finish(function, memory, &mut meter);
    (access, meter.steps())
}

#[test]
fn a_million_blocks_fit_a_small_stack() {
    on_small_stack(|| {
        let (mut function, last) = chain(1_000_000, false);
        let store = add_access(&mut function, Place::End(Block::ENTRY), true);
        let mut memory = build(&function);
        let (load, steps) = insert_alone(&mut function, &mut memory, last, false);
        assert_eq!(memory.inst(memory.defining(load)), Some(store));
        assert!(steps < 10, "inserting a use took {steps} steps");
        let (later_store, _) = insert_alone(&mut function, &mut memory, Block::ENTRY, true);
        assert_eq!(memory.defining(load), later_store);
    });
}

#[test]
fn a_run_of_ifs_takes_linear_work_and_gets_no_phi() {
    let steps_at = |length| {
        let (mut function, last) = chain(length, true);
        let mut memory = build(&function);
        let (load, _) = insert_alone(&mut function, &mut memory, last, false);
        let (store, steps) = insert_alone(&mut function, &mut memory, Block::ENTRY, true);
        assert_eq!(memory.defining(load), store);
        assert!(memory.accesses().all(|access| memory.kind(access) != AccessKind::Phi));
        steps
    };
    assert!(steps_at(8000) <= 5 * steps_at(2000));
}

#[test]
fn single_edits_in_one_long_block_take_linear_work() {
    let steps_at = |count| {
        let (mut function, last) = chain(1, false);
        let mut memory = build(&function);
        let steps = (0..count).map(|at| insert_alone(&mut function, &mut memory, last, at % 3 == 0).1).sum::<usize>();
        assert!(memory.has_shape_of(&build(&function), &function));
        steps
    };
    assert!(steps_at(4000) <= 5 * steps_at(1000));
}

/// Adds a step of that many words to a pointer.
fn add_offset(function: &mut Function, place: Place, base: Value, words: Value) -> Inst {
    let data = InstData::new(Op::Offset, function.type_of(base)).with_payload(function.pool.type_payload(Type::I32));
    function.insert(place, data, &[base, words])
}

#[test]
fn a_changed_operand_costs_the_addresses_that_depend_on_it() {
    let steps_at = |count: i64| {
        let (mut function, last) = chain(1, false);
        let (buffer, end) = (function.params().next().unwrap().into(), Place::End(last));
        let mut rows = Vec::new();
        for _ in 0..count {
            let zero = function.pool.int(Type::I32, 0).into();
            let inner = add_offset(&mut function, end, buffer, zero);
            let outer = add_offset(&mut function, end, inner.into(), zero);
            rows.push((inner, function.insert(end, InstData::new(Op::Load, Type::I32), &[outer.into()])));
        }
        let (mut memory, mut meter) = (build(&function), Meter::default());
        for ((inner, load), words) in rows.into_iter().zip(1..) {
            let (mut updater, index) = (Updater::default(), function.pool.int(Type::I32, words).into());
            if words % 2 == 0 {
                function.set_operand(inner, 1, index);
                updater.operand_changed(inner);
            } else {
                let other = add_offset(&mut function, Place::Before(inner), buffer, index);
                updater.inserted(&function, &mut memory, other);
                updater.replacing(&function, &mut memory, inner);
                function.replace(inner, other);
            }
            updater.finish(&function, &mut memory, &mut meter);
            assert_eq!(memory.location(memory.access_of(load).unwrap()).unwrap().offset, 4 * words);
        }
        meter.steps()
    };
    let (few, many) = (steps_at(500), steps_at(2000));
    assert!(few > 0 && many <= 5 * few, "{few} steps became {many}");
}
