//! The SSA updater, `loop-simplify`, `lcssa` and `simplifycfg`.

use kernmill_engine::{
    Block, Counters, Edge, Function, Inst, InstData, Meter, Module, Op, Place, Tuning, Type, Value, verify_structure,
};
use kernmill_scenes::{Dialect, SCENES, random_cfg_program, random_graph, random_program};
use kernmill_systems::analysis::{Cached, Dominators, Loops, verify_constructs};
use kernmill_systems::edit::ssa::{SsaBatch, SsaUpdater, UseSite};
use kernmill_systems::edit::unreachable;
use kernmill_systems::verify_input;
use kernmill_testkit::{TINY_BUDGETS, on_small_stack, optimize, optimize_tuned, preserves_behaviour, run_files, write};
use std::collections::BTreeMap;

const EVERY_OPTION: &str = "simplifycfg<bonus-inst-threshold=3;no-keep-loops;forward-switch-cond;switch-to-lookup;\
    hoist-common-insts;sink-common-insts>";

#[test]
fn simplifycfg_files() {
    run_files("tests/files/simplifycfg");
}

#[test]
fn lcssa_files() {
    run_files("tests/files/lcssa");
}

#[test]
fn loop_simplify_files() {
    run_files("tests/files/loop-simplify");
}

#[test]
fn simplifycfg_preserves_behaviour() {
    preserves_behaviour("mem2reg,simplifycfg", 0..40);
    preserves_behaviour("simplifycfg,sroa,adce,simplifycfg", 100..120);
}

#[test]
fn every_option_preserves_behaviour() {
    preserves_behaviour(&format!("mem2reg,adce,{EVERY_OPTION}"), 200..240);
}

#[test]
fn loop_forms_preserve_behaviour() {
    preserves_behaviour("mem2reg,lcssa,simplifycfg<no-keep-loops>,loop-simplify,lcssa", 300..320);
}

#[test]
fn work_grows_linearly_within_the_budget_and_a_small_stack() {
    for (scene, dialect) in SCENES.iter().flat_map(|scene| Dialect::ALL.map(|dialect| (scene, dialect))) {
        let work_at = |size| {
            let mut module = scene.build(size, 1, dialect).ok()?;
            optimize(&mut module, "mem2reg");
            // In some scenes the phis alone grow faster than the scene.
            let weigh = |it: &Function| it.all_insts().map(|inst| 1 + it.operand_count(inst)).sum::<usize>();
            let given = module.functions.iter().map(weigh).sum::<usize>().max(size);
            Some(["simplifycfg", EVERY_OPTION, "loop-simplify,lcssa"].map(|passes| {
                let counters = on_small_stack(|| optimize(&mut module.clone(), passes));
                assert_eq!(counters.get("out-of-budget"), 0, "{} in {dialect:?} under {passes}", scene.name);
                counters.get(Counters::WORK) as f64 / given as f64
            }))
        };
        for (small, large) in work_at(1000).into_iter().flatten().zip(work_at(4000).into_iter().flatten()) {
            assert!(large <= small * 1.5 + 0.25, "{} in {dialect:?}: {small} steps each became {large}", scene.name);
        }
    }
}

#[test]
#[ignore = "needs spirv-val"]
fn constructs_stay_valid() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let pipelines = [
        "mem2reg,simplifycfg".to_owned(),
        "O".to_owned(),
        "simplifycfg,inline,sroa,licm,newgvn,loop-unroll,loop-simplify,indvars,loop-deletion,adce".to_owned(),
        "inline,sroa,instsimplify,simplifycfg,newgvn,simplifycfg".to_owned(),
        format!("inline,sroa,adce,{EVERY_OPTION},loop-simplify,lcssa"),
    ];
    for (seed, passes) in (0..900).zip(pipelines.iter().cycle()) {
        let mut module = random_program(seed, Dialect::Spirv);
        if seed % 2 == 0 {
            module.functions.iter_mut().for_each(|function| decide_some_branches(function, seed));
        }
        optimize_tuned(&mut module, passes, if seed % 5 == 0 { TINY_BUDGETS } else { Tuning::default() });
        std::fs::write(&file, write(&module)).unwrap();
        let verdict = std::process::Command::new("spirv-val").arg(file.path()).output().unwrap();
        assert!(verdict.status.success(), "seed {seed}: {}", String::from_utf8_lossy(&verdict.stderr));
    }
}

/// Makes a third of the conditions and selectors constant. The program need not end afterwards.
fn decide_some_branches(function: &mut Function, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    for end in function.insts_where(|op| matches!(op, Op::Branch | Op::Switch)).collect::<Vec<_>>() {
        if rng.u32(..3) == 0 {
            let ty = function.type_of(function.operand(end, 0));
            let constant = function.pool.int(ty, rng.i64(0..if ty == Type::BOOL { 2 } else { 4 }));
            function.set_operand(end, 0, constant);
        }
    }
    function.settle();
}

/// Damages a shader's control flow in one place: an edge leads elsewhere, or a construct goes.
fn damage(function: &mut Function, rng: &mut fastrand::Rng) {
    let order = function.structural_order();
    let at = rng.usize(..order.len());
    let (block, edges) = (order[at], function.successors(order[at]).len());
    let near = order[rng.usize(at.saturating_sub(4)..order.len().min(at + 8))];
    if function.construct(block).is_some() && rng.bool() {
        function.set_construct(block, None);
    } else if edges > 0 && near != Block::ENTRY {
        function.redirect(block, rng.usize(..edges), near, &[]);
    }
}

/// The kernel of a random shader with nothing left but its control flow, so that no edit can break a use.
fn bare_flow(seed: u64) -> Module {
    let mut module = random_program(seed, Dialect::Spirv);
    let function = kernel(&mut module);
    for inst in function.all_insts().collect::<Vec<_>>() {
        if matches!(function.op(inst), Op::Branch | Op::Switch) {
            let zero = function.pool.zero(function.type_of(function.operand(inst, 0)));
            function.set_operand(inst, 0, zero);
        } else if !function.op(inst).is_terminator() {
            function.remove(inst);
        }
    }
    module
}

#[test]
fn random_shaders_keep_the_rules_of_structure_until_they_are_damaged() {
    let mut broken_rules = std::collections::BTreeSet::new();
    for seed in 0..600 {
        let mut module = bare_flow(seed);
        let function = kernel(&mut module);
        assert_eq!(verify_constructs(function), Ok(()), "seed {seed}");
        damage(function, &mut fastrand::Rng::with_seed(seed));
        broken_rules.extend(verify_constructs(function).err().map(|fault| fault.message));
    }
    assert!(broken_rules.len() >= 8, "{broken_rules:#?}");
}

#[test]
#[ignore = "needs spirv-val"]
fn the_rules_of_structure_are_those_of_the_validator() {
    let (file, mut refused, mut missed) = (tempfile::NamedTempFile::new().unwrap(), 0, Vec::new());
    for seed in 0..600 {
        let mut module = bare_flow(seed);
        let function = kernel(&mut module);
        damage(function, &mut fastrand::Rng::with_seed(seed));
        function.settle();
        // The validator also has rules for blocks that nothing leads to, and no pass leaves those.
        if function.structural_order().len() < function.block_count() {
            continue;
        }
        let ours = verify_constructs(function);
        std::fs::write(&file, write(&module)).unwrap();
        let theirs = std::process::Command::new("spirv-val").arg(file.path()).output().unwrap();
        assert!(ours.is_ok() || !theirs.status.success(), "seed {seed} is valid, but {ours:?}");
        refused += usize::from(ours.is_err());
        if ours.is_ok() && !theirs.status.success() {
            missed.push(format!("seed {seed}: {}", String::from_utf8_lossy(&theirs.stderr)));
        }
    }
    assert!(refused > 50 && missed.is_empty(), "{refused} were refused, but not {missed:#?}");
}

#[test]
fn any_graph_converges() {
    for seed in 0..400 {
        let mut module = random_graph(seed, 2 + seed as usize % 60);
        let passes = if seed % 8 < 4 { "simplifycfg" } else { EVERY_OPTION };
        assert_eq!(optimize(&mut module, passes).get("out-of-budget"), 0, "seed {seed}");
    }
}

#[test]
fn running_out_of_budget_is_reported_and_leaves_valid_code() {
    let run = |seed| optimize_tuned(&mut random_graph(seed, 200), "simplifycfg", TINY_BUDGETS).get("out-of-budget");
    assert!((0..20).map(run).sum::<u64>() > 0);
}

fn kernel(module: &mut Module) -> &mut Function {
    module.functions.iter_mut().find(|function| function.name() == "kernel").unwrap()
}

fn loops_of(function: &Function) -> Loops {
    Loops::new(function, &Dominators::new(function, Tuning::default()))
}

#[test]
fn simplified_loops_have_a_preheader_one_latch_and_their_own_exits() {
    for seed in 0..300 {
        let mut module = random_graph(seed, 2 + seed as usize % 40);
        optimize(&mut module, "loop-simplify");
        assert_eq!(optimize(&mut module, "loop-simplify").get("blocks"), 0, "seed {seed}");
        let function = &*kernel(&mut module);
        let loops = loops_of(function);
        for l in loops.all().filter(|&l| loops.is_reducible(l)) {
            let is_inside = |edge: &&Edge| loops.contains(l, edge.block);
            let (latches, entries): (Vec<&Edge>, Vec<&Edge>) =
                function.predecessors(loops.header(l)).iter().partition(is_inside);
            assert_eq!((latches.len(), entries.len()), (1, 1), "seed {seed}");
            assert_eq!(function.successors(entries[0].block).len(), 1, "seed {seed}");
            for exit in loops.exits(l).unwrap() {
                assert!(function.predecessors(exit.to).iter().all(|edge| is_inside(&edge)), "seed {seed}");
            }
        }
    }
}

#[test]
fn no_value_escapes_a_closed_loop() {
    let programs = (0..60).flat_map(|seed| [random_cfg_program(seed), random_program(seed, Dialect::Spirv)]);
    let mut made = 0;
    for mut module in programs {
        made += optimize(&mut module, "mem2reg,lcssa").get("phis");
        let function = &*kernel(&mut module);
        let loops = loops_of(function);
        for user in function.all_insts() {
            for (index, value) in function.operands(user).enumerate() {
                let value = value.as_inst().filter(|&value| function.pool.can_phi(function.ty(value)));
                let home = value.and_then(|value| loops.innermost(function.block_of(value)));
                let site = UseSite::of(function, user, index).block();
                let mut around = home.into_iter().flat_map(|home| loops.enclosing(home));
                assert!(around.all(|l| !loops.is_reducible(l) || loops.contains(l, site)), "{user:?} in {function}");
            }
        }
    }
    assert!(made > 0);
}

/// One variable in a random graph. Each block may read it and then write it.
struct Accesses {
    module: Module,
    /// Each is a `Copy` of a constant of its own.
    writes: Vec<Inst>,
    /// Each is a `Freeze`, whose operand is still to be found.
    reads: Vec<Inst>,
}

impl Accesses {
    fn random(seed: u64, starts_defined: bool) -> Self {
        let (mut module, mut rng) = (random_graph(seed, 2 + seed as usize % 40), fastrand::Rng::with_seed(seed));
        let function = kernel(&mut module);
        unreachable::prune(function);
        let (mut writes, mut reads, rarity) = (Vec::new(), Vec::new(), rng.u32(2..10));
        for (block, number) in function.blocks().zip(0..).collect::<Vec<_>>() {
            let constant = [function.pool.index(number).into()];
            if block != Block::ENTRY && rng.u32(..3) == 0 {
                reads.push(function.insert(Place::End(block), InstData::new(Op::Freeze, Type::I32), &constant));
            }
            if if block == Block::ENTRY { starts_defined } else { rng.u32(..rarity) == 0 } {
                writes.push(function.insert(Place::End(block), InstData::new(Op::Copy, Type::I32), &constant));
            }
        }
        Self { module, writes, reads }
    }

    fn by_mem2reg(&self) -> Module {
        let mut module = self.module.clone();
        let function = kernel(&mut module);
        let pointer = function.pool.pointer_type(Default::default(), Type::I32);
        let variable = InstData::new(Op::Alloca, pointer).with_payload(function.pool.type_payload(Type::I32));
        let variable = function.insert(Place::Start(Block::ENTRY), variable, &[]).into();
        for &write in &self.writes {
            function.insert(Place::After(write), InstData::new(Op::Store, Type::VOID), &[variable, write.into()]);
        }
        for &read in &self.reads {
            let load = function.insert(Place::Before(read), InstData::new(Op::Load, Type::I32), &[variable]);
            function.set_operand(read, 0, load);
        }
        function.settle();
        optimize(&mut module, "mem2reg");
        module
    }

    /// Returns how many phis the updater made.
    fn update(&self, function: &mut Function, updater: &mut SsaUpdater) -> usize {
        updater.reset(Type::I32);
        self.writes.iter().for_each(|&write| updater.define(function.block_of(write), write));
        for &read in &self.reads {
            let value = updater.value_for_use(function, read, 0);
            function.set_operand(read, 0, value);
        }
        updater.new_phis().len()
    }

    fn by_batch(&self) -> Module {
        let (mut module, mut batch) = (self.module.clone(), SsaBatch::default());
        let function = kernel(&mut module);
        // A second variable has the same definitions and half of the uses.
        for share in [0, 1] {
            let variable = batch.add_variable(Type::I32);
            self.writes.iter().for_each(|&write| batch.define(variable, function.block_of(write), write));
            self.reads.iter().skip(share).step_by(2).for_each(|&read| batch.add_use(variable, read, 0));
        }
        batch.repair(function, &Dominators::new(function, Tuning::default()), &Meter::default());
        module
    }

    /// For each read, all that it leads to through phis, each with what it takes. Values are named by their block.
    fn webs(&self, module: &mut Module) -> Vec<BTreeMap<Source, Vec<Source>>> {
        let function = kernel(module);
        function.settle();
        verify_structure(function).unwrap();
        verify_input(function, &mut Cached::default(), Tuning::default()).unwrap();
        let name = |value: Value| value.as_inst().map(|inst| (function.op(inst) == Op::Phi, function.block_of(inst)));
        let web_of = |&read: &Inst| {
            let (mut web, mut pending) = (BTreeMap::new(), vec![function.operand(read, 0)]);
            while let Some(value) = pending.pop() {
                let phi = value.as_inst().filter(|&inst| function.op(inst) == Op::Phi);
                let inputs: Vec<Value> = phi.into_iter().flat_map(|phi| function.operands(phi)).collect();
                if web.insert(name(value), inputs.iter().copied().map(name).collect()).is_none() {
                    pending.extend(inputs);
                }
            }
            web
        };
        self.reads.iter().map(web_of).collect()
    }
}

/// Whether a value is a phi, and its block; `None` for poison.
type Source = Option<(bool, Block)>;

#[test]
fn the_updater_and_the_batch_agree_with_mem2reg() {
    let (mut updater, mut made) = (SsaUpdater::default(), 0);
    for seed in 0..600 {
        let starts_defined = seed % 3 > 0;
        let accesses = Accesses::random(seed, starts_defined);
        let mut updated = accesses.module.clone();
        made += accesses.update(kernel(&mut updated), &mut updater);
        let (ours, theirs) = (accesses.webs(&mut updated), accesses.webs(&mut accesses.by_mem2reg()));
        assert_eq!(ours, accesses.webs(&mut accesses.by_batch()), "seed {seed}");
        if starts_defined {
            assert_eq!(ours, theirs, "seed {seed}");
        }
        // Where poison meets a value, `mem2reg` may take the value for both.
        let writes =
            |web: &BTreeMap<Source, _>| web.keys().flatten().filter(|(is_phi, _)| !is_phi).copied().collect::<Vec<_>>();
        for (ours, theirs) in ours.iter().zip(&theirs).filter(|(ours, _)| !writes(ours).is_empty()) {
            assert_eq!(writes(ours), writes(theirs), "seed {seed}");
        }
    }
    assert!(made > 1000);
}

#[test]
fn the_updater_reuses_phis_within_its_search_limit() {
    for seed in 0..200 {
        let accesses = Accesses::random(seed, true);
        let mut module = accesses.module.clone();
        let function = kernel(&mut module);
        let made = accesses.update(function, &mut SsaUpdater::default());
        // Phis that match in all but one operand stand in the way.
        for phi in function.insts_where(|op| op == Op::Phi).collect::<Vec<_>>() {
            let mut operands = function.operand_list(phi);
            *operands.last_mut().unwrap() = function.pool.index(0).into();
            function.add_phi(function.block_of(phi), Type::I32, &operands);
        }
        assert_eq!(accesses.update(function, &mut SsaUpdater::with_search_limit(2)), 0, "seed {seed}");
        assert_eq!(accesses.update(function, &mut SsaUpdater::with_search_limit(1)), made, "seed {seed}");
    }
}

#[test]
fn the_updater_gives_poison_for_an_unreachable_predecessor() {
    let mut module = random_graph(0, 1);
    let function = kernel(&mut module);
    let [left, right, stray, join] = [(); 4].map(|()| function.add_block());
    let [one, two] = [1, 2].map(|number| Value::from(function.pool.index(number)));
    let condition = function.pool.undef(Type::BOOL).into();
    function.remove_terminator(Block::ENTRY);
    function.terminate(Block::ENTRY, InstData::new(Op::Branch, Type::VOID), &[condition], &[left, right]);
    [left, right, stray].into_iter().for_each(|block| _ = function.jump(block, join, &[]));
    function.terminate(join, InstData::new(Op::Return, Type::VOID), &[], &[]);

    let mut updater = SsaUpdater::default();
    updater.reset(Type::I32);
    updater.define(Block::ENTRY, one);
    assert_eq!(updater.value_at_end(function, join), one);
    updater.define(right, two);
    assert_eq!(updater.value_at_start(function, right), one);
    let phi = updater.value_at_end(function, join).as_inst().unwrap();
    let poison = function.pool.poison(Type::I32).into();
    assert_eq!(function.operand_list(phi)[..], [one, two, poison]);

    let steps = updater.meter().steps();
    assert_eq!(updater.value_at_end(function, join), phi.into());
    assert_eq!(updater.meter().steps(), steps + 1, "the answer is cached");
}
