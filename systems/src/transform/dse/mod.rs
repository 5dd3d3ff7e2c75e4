//! The pass `dse`: removing the writes that no read can tell from their absence.
//!
//! First go the writes of what is already there, and then, from the last to the first, those that nothing reads. Each
//! is judged in the function as the removals before it left it, so two writes never go because of each other.
//!
//! It does not shorten a `memset` whose end is overwritten, and it leaves what the removed writes used to `adce`.

mod repeated;
mod timeline;
mod unread;

use crate::analysis::Dominators;
use crate::analysis::memory::{MemorySsa, Updater, WALK_LIMIT, Walker};
use crate::{Functions, Job, OptionSpec, Pass, Scope, Uses, system};
use kernmill_engine::{Function, Inst, Intrinsic, Op};
use timeline::Timeline;
use unread::Search;

/// The most accesses and blocks that the search from one write passes.
const SCAN_LIMIT: OptionSpec = OptionSpec::number("scan-limit", 256);

pub const PASS: Pass = Pass {
    name: "dse",
    summary: "Remove stores that nothing reads or that change nothing",
    options: &[SCAN_LIMIT, WALK_LIMIT],
    scope: Scope::Function,
    system: || system(remove_dead_stores),
};

fn remove_dead_stores(functions: Functions<(Uses<Dominators>, Uses<MemorySsa>)>) {
    let (scan_limit, walk_limit) =
        (functions.options().number(SCAN_LIMIT.name), functions.options().number(WALK_LIMIT.name));
    functions.for_each(|function, (mut dominators, mut cached), job| {
        let may_go = |inst| function.op(inst) != Op::Call || timeline::only_writes_arguments(function, inst);
        if !function.insts_where(|op| is_plain_write(op) || op == Op::Call).any(may_go) {
            return;
        }
        let dominators = dominators.get(function, job.tuning);
        let memory = cached.get(function, dominators, job.tuning);
        if memory.returns_twice() {
            return;
        }
        let mut removal = Removal { function, memory, updater: Updater::default(), count: 0 };
        let timeline = Timeline::new(removal.function, removal.memory, dominators);
        removal.remove_repeated(&timeline, Walker::new(dominators, walk_limit, job), job);
        removal.remove_unread(&timeline, Search::new(&timeline, dominators, scan_limit, job), job);
        job.work(removal.function.inst_count());
        if removal.count > 0 {
            removal.updater.finish(removal.function, removal.memory, &mut job.meter);
            cached.restamp(function);
        }
    });
}

/// A store, or an intrinsic that only fills or copies.
fn is_plain_write(op: Op) -> bool {
    use Intrinsic::*;
    matches!(op, Op::Store | Op::Intrinsic(MemSet | MemCopy | MemMove | CopyMemory))
}

struct Removal<'a> {
    function: &'a mut Function,
    memory: &'a mut MemorySsa,
    updater: Updater,
    count: usize,
}

impl Removal<'_> {
    fn remove(&mut self, inst: Inst) {
        self.function.remove(inst);
        self.updater.removed(self.memory, inst);
        self.count += 1;
    }

    fn remove_repeated(&mut self, timeline: &Timeline, mut walker: Walker, job: &mut Job) {
        let before = self.count;
        for &(_, inst) in timeline.writes() {
            if repeated::changes_nothing(self.function, self.memory, &mut walker, inst) {
                self.remove(inst);
            }
        }
        job.count("repeated-stores", self.count - before);
    }

    fn remove_unread(&mut self, timeline: &Timeline, mut search: Search, job: &mut Job) {
        let before = self.count;
        for &(moment, inst) in timeline.writes().iter().rev() {
            if !self.function.is_removed(inst) && search.is_unread(self.function, self.memory, moment) {
                self.remove(inst);
            }
        }
        job.count("unread-stores", self.count - before);
    }
}
