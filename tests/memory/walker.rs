use crate::programs::memory_program;
use kernmill_engine::{Block, Function, Global, Inst, Module, Op, Tuning};
use kernmill_scenes::interpreter::{Writer, run_observed};
use kernmill_scenes::{Call, Dialect, Observer, Val, random_cfg_program, random_program};
use kernmill_systems::Job;
use kernmill_systems::analysis::Dominators;
use kernmill_systems::analysis::memory::{AccessKind, MemorySsa, Walker};
use kernmill_testkit::{TINY_BUDGETS, TINY_PIECES, parse, text};
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Clobber {
    Entry,
    Phi(Block),
    Def(Inst),
}

/// The clobber of each load and of the source of each copy, by rising id.
fn clobbers(function: &Function, limit: usize, job: &mut Job) -> Vec<(Inst, Clobber)> {
    let dominators = Dominators::new(function, job.tuning);
    let memory = MemorySsa::new(function, &dominators);
    let mut walker = Walker::new(&dominators, limit, job);
    let mut clobber_of = |inst| {
        let access = memory.access_of(inst)?;
        let clobber = match memory.source(function, access) {
            Some(source) => walker.clobber_of(function, &memory, &source, memory.defining(access)),
            None => (memory.kind(access) == AccessKind::Use).then(|| walker.clobber(function, &memory, access))?,
        };
        let (block, above) = (function.block_of(inst), memory.block(clobber));
        assert!(!dominators.is_reachable(block) || dominators.dominates(above, block));
        Some(match memory.kind(clobber) {
            AccessKind::Entry => Clobber::Entry,
            AccessKind::Phi => Clobber::Phi(above),
            _ => Clobber::Def(memory.inst(clobber)?),
        })
    };
    function.all_insts().filter_map(|inst| Some((inst, clobber_of(inst)?))).collect()
}

/// Checks that no byte that is read was written after its reader's clobber last ran.
#[derive(Default)]
struct Witness {
    clobbers: HashMap<(Global, Inst), Clobber>,
    last_runs: HashMap<(Global, Clobber), u64>,
    now: u64,
    faults: Vec<String>,
    written_bytes: usize,
}

impl Observer for Witness {
    fn entered(&mut self, function: &Function, block: Block, _from: Option<Block>) {
        self.last_runs.insert((function.global(), Clobber::Phi(block)), self.now);
    }

    fn executed(&mut self, function: &Function, inst: Inst, step: u64, _value: &Val) {
        self.now = self.now.max(step);
        self.last_runs.insert((function.global(), Clobber::Def(inst)), step);
    }

    fn read(&mut self, function: &Function, inst: Inst, writers: &[Option<Writer>]) {
        let Some(&clobber) = self.clobbers.get(&(function.global(), inst)) else { return };
        for writer in writers.iter().flatten().filter(|writer| function.op(writer.inst) != Op::Alloca) {
            self.written_bytes += 1;
            if self.last_runs.get(&(function.global(), clobber)).is_none_or(|&step| step < writer.step) {
                self.faults
                    .push(format!("{inst:?} reads {:?}, but its clobber is {clobber:?}\n{function}", writer.inst));
            }
        }
    }
}

fn check_against_interpreter(module: &Module, tuning: Tuning) -> usize {
    let mut witness = Witness::default();
    for function in &module.functions {
        let found = clobbers(function, 100, &mut Job::new(tuning));
        witness.clobbers.extend(found.into_iter().map(|(inst, clobber)| ((function.global(), inst), clobber)));
    }
    for call in (0..2).map(Call::kernel) {
        (witness.last_runs, witness.now) = (HashMap::new(), 0);
        let outcome = run_observed(module, &call, &mut witness);
        assert!(outcome.is_finished(), "{:?} in\n{}", outcome.result, text(module));
        assert!(witness.faults.is_empty(), "{}", witness.faults[0]);
    }
    witness.written_bytes
}

#[test]
fn the_walker_never_skips_a_store_that_a_load_reads() {
    let tunings = [Tuning::default(), TINY_PIECES, Tuning { tiny_pieces: true, ..TINY_BUDGETS }];
    let others = (0..30).flat_map(|seed| {
        [random_program(seed, Dialect::Llvm), random_program(seed, Dialect::Spirv), random_cfg_program(seed)]
    });
    let modules = (0..200).map(memory_program).chain(others);
    let checked: usize =
        modules.flat_map(|module| tunings.map(|tuning| check_against_interpreter(&module, tuning))).sum();
    assert!(checked > 10_000, "only {checked} bytes were checked");
}

#[test]
fn leaping_finds_what_walking_finds() {
    let mut compared = 0;
    for module in (0..200).map(memory_program) {
        let kernel = module.function_named("kernel").expect("a kernel");
        let with = |tuning| clobbers(kernel, usize::MAX, &mut Job::new(tuning));
        // A small function is walked access by access unless pieces are tiny.
        if MemorySsa::new(kernel, &Dominators::new(kernel, TINY_PIECES)).access_bound() <= 96 {
            assert_eq!(with(Tuning::default()), with(TINY_PIECES), "in\n{kernel}");
            compared += 1;
        }
    }
    assert!(compared > 50);
}

const PAST_A_LOOP: &str = "
    define i32 @f(ptr noalias %a, ptr noalias %b, i1 %c) {
    entry:
      store i32 1, ptr %a
      br label %loop
    loop:
      store i32 2, ptr %b
      br i1 %c, label %loop, label %done
    done:
      %x = load i32, ptr %a
      ret i32 %x
    }";

#[test]
fn the_walker_looks_through_phis_within_its_limit() {
    let module = parse(PAST_A_LOOP);
    let function = &module.functions[0];
    let stores: Vec<Inst> = function.insts_where(|op| op == Op::Store).collect();
    let mut job = Job::default();
    assert_eq!(clobbers(function, 100, &mut job)[0].1, Clobber::Def(stores[0]));
    assert_eq!(job.counters().get("out-of-budget"), 0);
    assert_eq!(clobbers(function, 1, &mut job)[0].1, Clobber::Phi(function.block_of(stores[1])));
    assert_eq!(job.counters().get("out-of-budget"), 1);
}

#[test]
fn a_distant_store_to_one_buffer_is_found_without_a_walk() {
    for attribute in ["noalias", ""] {
        let work_at = |count: usize| {
            let address = |i| format!("%p{i} = getelementptr i32, ptr %a, i32 {i}\n");
            let stores: String = (0..count).map(|i| format!("{} store i32 0, ptr %p{i}\n", address(i))).collect();
            let loads: String = (0..count).map(|i| format!("%x{i} = load i32, ptr %p{i}\n")).collect();
            let module = parse(&format!("define void @f(ptr {attribute} %a) {{\n{stores}{loads} ret void\n}}"));
            let (function, mut job) = (&module.functions[0], Job::default());
            let found = clobbers(function, 100, &mut job).into_iter().map(|(_, clobber)| clobber);
            assert!(found.eq(function.insts_where(|op| op == Op::Store).map(Clobber::Def)));
            job.counters().get("work")
        };
        assert!(work_at(4000) <= 5 * work_at(1000));
    }
}
