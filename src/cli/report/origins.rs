//! Where optimized code came from.
//!
//! Before the passes run, each instruction's location is replaced by its own number. Passes and the inliner carry
//! locations along anyway, so this traces code back to the input whether or not that has debug information.

use kernmill_engine::{Column, Function, Global, Inst, Location, LocationKind, Module, Op};
use kernmill_formats::{Listing, SourceLine};
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::OnceLock;

/// An instruction of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    /// An index into the input's functions.
    function: usize,
    inst: Inst,
}

/// What a reader takes for one place: a line if that is known, and else an instruction or a whole function.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spot {
    Line(SourceLine),
    Inst(Origin),
    Function(usize),
}

/// A place, as the report shows it.
#[derive(Clone, Debug, Serialize)]
pub struct Site {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The name of the result in the input, or else of its block.
    pub name: String,
}

impl std::fmt::Display for Site {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let function = plain_name(&self.function);
        match self.file.as_ref().zip(self.line) {
            Some((file, line)) => write!(f, "{}:{line} in {function}", file.escape_debug()),
            None => write!(f, "%{} in {function}", self.name.escape_debug()),
        }
    }
}

/// glslang adds the types of the parameters to a function's name.
pub fn plain_name(function: &str) -> impl std::fmt::Display {
    function.split('(').next().unwrap_or_default().escape_debug()
}

pub struct Origins {
    pub input: Module,
    /// By the number of a location.
    origins: Vec<Origin>,
    listings: Vec<OnceLock<Listing>>,
}

/// The locations of one optimized function.
pub struct Trail(Column<Inst, Option<Location>>);

impl Trail {
    /// Takes the numbered locations off the function. An instruction that passes made has that of its neighbour.
    pub fn take(function: &mut Function) -> Self {
        let mut locations = Column::filled(function.inst_bound(), None);
        let mut last = function.all_insts().find_map(|inst| function.location(inst));
        for block in function.layout() {
            last = function.insts(block).find_map(|inst| function.location(inst)).or(last);
            for inst in function.insts(block) {
                last = function.location(inst).or(last);
                locations[inst] = last;
            }
        }
        for inst in function.insts_where(|op| op != Op::Removed).collect::<Vec<_>>() {
            if function.op(inst) == Op::Param {
                locations[inst] = function.location(inst);
            }
            function.set_location(inst, None);
        }
        Self(locations)
    }
}

impl Origins {
    pub fn number(module: &mut Module) -> Self {
        let (input, mut origins) = (module.clone(), Vec::new());
        for (index, function) in module.functions.iter_mut().enumerate() {
            for inst in function.insts_where(|op| op != Op::Removed).collect::<Vec<_>>() {
                function.set_location(inst, Location::source(origins.len() as u32));
                origins.push(Origin { function: index, inst });
            }
        }
        Self { listings: input.functions.iter().map(|_| OnceLock::new()).collect(), input, origins }
    }

    pub fn of(&self, function: &Function, trail: &Trail, inst: Inst) -> Option<Origin> {
        let mut location = trail.0[inst]?;
        loop {
            match function.pool.location_kind(location) {
                LocationKind::Source(number) => return self.origins.get(number as usize).copied(),
                LocationKind::Inlined { location: inner, .. } => location = inner,
            }
        }
    }

    fn line_of(&self, Origin { function, inst }: Origin) -> Option<SourceLine> {
        kernmill_formats::source_line(&self.input, self.input.functions[function].location(inst)?)
    }

    pub fn spot(&self, origin: Origin) -> Spot {
        self.line_of(origin).map_or(Spot::Inst(origin), Spot::Line)
    }

    /// As `spot`, for things too small to be told apart by instruction.
    pub fn coarse_spot(&self, origin: Origin) -> Spot {
        self.line_of(origin).map_or(Spot::Function(origin.function), Spot::Line)
    }

    pub fn site(&self, origin: Origin) -> Site {
        let function = &self.input.functions[origin.function];
        let listing = self.listings[origin.function].get_or_init(|| kernmill_formats::list(&self.input, function));
        let name = listing.value_name(origin.inst);
        let name = if name.is_empty() { &listing.block_names[function.block_of(origin.inst)] } else { name };
        let (file, line) = self.line_of(origin).map(|found| (found.file, found.line)).unzip();
        Site { function: function.name().into(), file, line, name: name.into() }
    }

    /// The name that the input gave it, if it is a variable there.
    pub fn variable_name(&self, origin: Origin) -> Option<String> {
        (self.input.functions[origin.function].op(origin.inst) == Op::Alloca).then(|| self.site(origin).name)
    }

    /// For each function of the input: how many of this one's instructions it gave, with those of its callees and without.
    pub fn sizes(&self, function: &Function, trail: &Trail) -> BTreeMap<Global, [usize; 2]> {
        let mut counts: BTreeMap<Location, [usize; 2]> = BTreeMap::new();
        let add = |counts: &mut BTreeMap<_, [usize; 2]>, key, [all, own]: [usize; 2]| {
            let sums = counts.entry(key).or_default();
            *sums = [sums[0] + all, sums[1] + own];
        };
        for location in function.all_insts().filter_map(|inst| trail.0[inst]) {
            add(&mut counts, location, [1, 1]);
        }
        // A location comes after those that it is made of.
        let mut sizes: BTreeMap<Global, [usize; 2]> = BTreeMap::new();
        while let Some((location, [all, own])) = counts.pop_last() {
            match function.pool.location_kind(location) {
                LocationKind::Inlined { location, call, .. } => {
                    add(&mut counts, location, [all, own]);
                    add(&mut counts, call, [all, 0]);
                }
                LocationKind::Source(number) => {
                    let source = self.input.functions[self.origins[number as usize].function].global();
                    let sums = sizes.entry(source).or_default();
                    *sums = [sums[0] + all, sums[1] + own];
                }
            }
        }
        sizes
    }
}
