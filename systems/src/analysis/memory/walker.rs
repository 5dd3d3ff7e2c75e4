//! Finding the access that a read depends on.
//!
//! The clobber of a location is an access that dominates the point of the query, with no write to the location on any
//! path from there. A walk goes up the definitions, by leaps where `LastDefinitions` allows. It passes a phi if nothing
//! between the phi and its block's immediate dominator writes the location. That search covers whole cycles before it
//! concludes anything, so no remembered answer rests on an assumption. Addresses are not translated through phis.

use super::definitions::LastDefinitions;
use super::{Access, AccessKind, MemorySsa};
use crate::analysis::Dominators;
use crate::analysis::alias::{Class, ClassList, MemoryLocation, Touch};
use crate::{Job, OptionSpec};
use kernmill_engine::{Block, Column, Function, Inst, Meter, Scratch, Tuning};
use rustc_hash::FxHashMap;

/// The most accesses that one query looks at.
pub const WALK_LIMIT: OptionSpec = OptionSpec::number("walk-limit", 100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Query {
    Location(MemoryLocation),
    /// Whatever an instruction with no one location reads.
    Reader {
        inst: Inst,
        trusts_scopes: bool,
    },
}

/// One query under way.
struct Walk<'w> {
    function: &'w Function,
    memory: &'w MemorySsa,
    query: Query,
    /// The classes that hold its clobbers, if it may leap.
    classes: Option<ClassList>,
}

/// Answers queries on one function while its graph stays as it is. It forgets what it knew when an updater finishes.
pub struct Walker<'a> {
    dominators: &'a Dominators,
    limit: usize,
    tuning: Tuning,
    version: u64,
    definitions: Option<LastDefinitions<'a>>,
    clobbers: Column<Access, Option<Access>>,
    /// For each query, where its latest long walk began and ended.
    walks: FxHashMap<Query, (Access, Access)>,
    seen: Scratch<Access, ()>,
    pending: Vec<Access>,
    /// Each walk has `limit` as its budget.
    meter: Meter,
}

impl<'a> Walker<'a> {
    /// With fewer accesses than this, walking costs less than sorting them into classes.
    const FEW_ACCESSES: usize = 96;

    pub fn new(dominators: &'a Dominators, limit: usize, job: &Job) -> Self {
        Self {
            dominators,
            limit,
            tuning: job.tuning,
            version: 0,
            definitions: None,
            clobbers: Column::default(),
            walks: FxHashMap::default(),
            seen: Scratch::default(),
            pending: Vec::new(),
            meter: job.meter.fork(),
        }
    }

    /// The clobber of what a use reads, or of the location that a definition is about to write.
    /// A phi is its own, and a definition with no one location has its defining access.
    pub fn clobber(&mut self, function: &Function, memory: &MemorySsa, access: Access) -> Access {
        self.follow(memory);
        self.clobbers.grow(memory.access_bound(), None);
        if let Some(known) = self.clobbers[access] {
            return known;
        }
        let (Some(inst), from) = (memory.inst(access), memory.defining(access)) else { return access };
        let clobber = match (memory.location(access), memory.kind(access)) {
            (Some(location), AccessKind::Use) => self.clobber_of(function, memory, location, from),
            (Some(location), _) => self.search(function, memory, Query::Location(*location), from),
            (None, AccessKind::Use) => self.search(function, memory, Query::Reader { inst, trusts_scopes: true }, from),
            (None, _) => from,
        };
        *self.clobbers[access].insert(clobber)
    }

    /// The clobber of a location that is read in the state `from`, which may be the answer itself.
    pub fn clobber_of(
        &mut self,
        function: &Function,
        memory: &MemorySsa,
        location: &MemoryLocation,
        from: Access,
    ) -> Access {
        if memory.aliases().is_constant(function, location) {
            return Access::ENTRY;
        }
        self.follow(memory);
        self.search(function, memory, Query::Location(*location), from)
    }

    #[inline]
    fn follow(&mut self, memory: &MemorySsa) {
        if self.version != memory.version {
            self.version = memory.version;
            self.definitions = None;
            self.clobbers = Column::default();
            self.walks = FxHashMap::default();
        }
    }

    fn search(&mut self, function: &Function, memory: &MemorySsa, query: Query, from: Access) -> Access {
        self.meter.count(1);
        let is_settled = from == Access::ENTRY || !self.dominators.is_reachable(memory.block(from));
        if is_settled || self.limit == 0 || query.is_clobbered_by(function, memory, from) {
            return from;
        }
        let is_large = self.tuning.tiny_pieces || memory.access_bound() > Self::FEW_ACCESSES;
        let classes = match &query {
            Query::Location(location) if is_large && !memory.returns_twice() => {
                Some(self.classes_of(function, memory, location))
            }
            _ => None,
        };
        let walk = Walk { function, memory, query, classes };
        self.meter.renew(self.limit);
        let (first, is_final) = self.leap(&walk, from);
        if is_final || query.is_clobbered_by(function, memory, first) {
            return first;
        }
        let earlier = is_large.then(|| self.walks.get(&query).copied()).flatten();
        let clobber = self.climb(&walk, first, earlier);
        if is_large && clobber != first {
            self.walks.insert(query, (first, clobber));
        }
        clobber
    }

    fn classes_of(&mut self, function: &Function, memory: &MemorySsa, location: &MemoryLocation) -> ClassList {
        let definitions = self
            .definitions
            .get_or_insert_with(|| LastDefinitions::new(function, memory, self.dominators, &self.meter));
        let mut classes = definitions.classes.look_up(memory.aliases(), location);
        classes.retain(|class| definitions.is_written(*class));
        classes
    }

    /// The first access at or above the state that is worth a look, and whether it is the answer for certain.
    #[inline]
    fn leap(&mut self, walk: &Walk, state: Access) -> (Access, bool) {
        match (&mut self.definitions, &walk.classes, &walk.query) {
            (Some(definitions), Some(classes), Query::Location(location)) => {
                let (access, class) = definitions.nearest(walk.memory, classes, state);
                let is_exact = |class: Class| definitions.classes.is_exact(class, location);
                let is_there = walk.memory.kind(access) != AccessKind::Removed;
                (access, access == Access::ENTRY || (is_there && class.is_some_and(is_exact)))
            }
            _ => (state, state == Access::ENTRY),
        }
    }

    /// Goes on from an access that is not known to be the answer.
    fn climb(&mut self, walk: &Walk, mut at: Access, earlier: Option<(Access, Access)>) -> Access {
        loop {
            match earlier {
                Some((began, ended)) if began == at => return ended,
                _ if !self.meter.spend(1) => return at,
                _ => {}
            }
            let above = match walk.memory.kind(at) {
                AccessKind::Phi => self.pass_phi(walk, at),
                _ => Some(walk.memory.defining(at)),
            };
            let Some(above) = above else { return at };
            let is_final;
            (at, is_final) = self.leap(walk, above);
            if is_final || walk.query.is_clobbered_by(walk.function, walk.memory, at) {
                return at;
            }
        }
    }

    /// The access above the phi at which all paths from it arrive, unless one meets a clobber first.
    fn pass_phi(&mut self, walk: &Walk, phi: Access) -> Option<Access> {
        let (function, memory, dominators) = (walk.function, walk.memory, self.dominators);
        let join = memory.block(phi);
        if !self.meter.spend(function.predecessors(join).len()) {
            return None;
        }
        let query = walk.query.seen_from_before(function, memory, dominators, join);
        let mut above = None;
        self.seen.clear();
        self.seen.insert(phi, ());
        self.pending.clear();
        self.enqueue_operands(function, memory, join);
        while let Some(state) = self.pending.pop() {
            let (at, is_final) = self.leap(walk, state);
            if at == Access::ENTRY || dominators.strictly_dominates(memory.block(at), join) {
                above = Some(at);
            } else if !self.seen.insert(at, ()) {
                continue;
            } else if is_final || query.is_clobbered_by(function, memory, at) {
                return None;
            } else if memory.kind(at) == AccessKind::Phi {
                self.meter.spend(function.predecessors(memory.block(at)).len()).then_some(())?;
                self.enqueue_operands(function, memory, memory.block(at));
            } else {
                self.meter.spend(1).then_some(())?;
                self.pending.push(memory.defining(at));
            }
        }
        above
    }

    fn enqueue_operands(&mut self, function: &Function, memory: &MemorySsa, join: Block) {
        let reached = function.predecessors(join).iter().filter(|edge| self.dominators.is_reachable(edge.block));
        self.pending.extend(reached.map(|edge| memory.state_at_end(edge.block)));
    }
}

impl Query {
    /// False for a phi.
    #[inline]
    fn is_clobbered_by(&self, function: &Function, memory: &MemorySsa, access: Access) -> bool {
        match *self {
            Self::Location(ref location) => memory.touches(function, access, location, Touch::Write),
            Self::Reader { inst, trusts_scopes } => memory.disturbs(function, access, inst, trusts_scopes),
        }
    }

    /// The query for the accesses on the way into a block, some of which may have run on an earlier trip of a cycle.
    fn seen_from_before(self, function: &Function, memory: &MemorySsa, dominators: &Dominators, join: Block) -> Self {
        let closes_cycle =
            || function.predecessors(join).iter().any(|edge| dominators.rank(edge.block) >= dominators.rank(join));
        let trusts_scopes = !(memory.aliases().declares_scopes() && closes_cycle());
        match self {
            Self::Location(location) => {
                let is_fixed = |inst| dominators.strictly_dominates(function.block_of(inst), join);
                let location = memory.aliases().across_trips(&location, is_fixed);
                Self::Location(if trusts_scopes { location } else { location.without_scopes() })
            }
            Self::Reader { inst, .. } => Self::Reader { inst, trusts_scopes },
        }
    }
}
