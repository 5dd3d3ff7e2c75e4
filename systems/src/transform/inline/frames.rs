//! The limit on chains of inlined-at locations.
//!
//! Each copy of a callee needs its own copy of every chain in it. So where wrappers that each have several callers nest
//! N deep, the chains would take N² nodes, however little code there is.

use crate::Job;
use kernmill_engine::{Function, Inst, Location, LocationKind, Op, Pool};
use rustc_hash::FxHashMap;

/// How many inlined calls may lie between an instruction and a function that is copied.
pub(super) const MAX_FRAMES: u32 = 32;

/// Makes inlined code look as if the function had called it directly: it keeps its line, and that of the outermost
/// call. Its debug records go, since several frames of one callee may now be one.
pub(super) fn drop_middle_frames(function: &mut Function, job: &mut Job) {
    // No call has this number, so these frames differ from all that are kept whole.
    const COPY: u32 = u32::MAX;
    let mut ends = ChainEnds::default();
    let insts: Vec<Inst> = function.insts_where(|op| op != Op::Removed).collect();
    for inst in insts {
        let Some(location) = function.location(inst) else { continue };
        if matches!(function.pool.location_kind(location), LocationKind::Source(_)) {
            continue;
        }
        if function.op(inst).is_debug() {
            function.remove(inst);
        } else {
            let [innermost, outermost] = ends.of(&function.pool, location);
            let shortened = function.pool.inlined_location(innermost, outermost, COPY);
            function.set_location(inst, Some(shortened));
        }
    }
    job.count("chains-shortened", usize::from(!ends.known.is_empty()));
    job.work(ends.known.len());
}

/// The source locations at which chains start and end.
#[derive(Default)]
struct ChainEnds {
    known: FxHashMap<Location, [Location; 2]>,
}

impl ChainEnds {
    fn of(&mut self, pool: &Pool, wanted: Location) -> [Location; 2] {
        let mut waiting = vec![wanted];
        while let Some(&next) = waiting.last() {
            let ends = match pool.location_kind(next) {
                LocationKind::Source(_) => [next, next],
                LocationKind::Inlined { location, call, .. } => {
                    if let Some(part) = [location, call].into_iter().find(|part| !self.known.contains_key(part)) {
                        waiting.push(part);
                        continue;
                    }
                    [self.known[&location][0], self.known[&call][1]]
                }
            };
            self.known.insert(next, ends);
            waiting.pop();
        }
        self.known[&wanted]
    }
}
