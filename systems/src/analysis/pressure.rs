//! Register pressure: the 32-bit words that are live after each instruction.
//!
//! A GPU keeps a uniform value once for a subgroup and a divergent one once for each lane, so the two are counted apart.
//! It is the divergent words that limit how many subgroups run at once.

use super::{Analysis, Cached, Caution, Dominators, Liveness, Loop, Loops, Uniformity};
use crate::facts::words_of;
use kernmill_engine::{Column, Function, Inst, Meter, Op, Pool, Scratch, Tuning, Type, TypeTraits, Value, ids};
use std::ops::{Add, Sub};

/// Ordered by the divergent words first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Words {
    pub divergent: u32,
    /// The divergent words, and the uniform ones that float arithmetic gave. Most GPUs do that in vector registers only.
    pub vector: u32,
    pub uniform: u32,
}

impl Add for Words {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            divergent: self.divergent.saturating_add(other.divergent),
            vector: self.vector.saturating_add(other.vector),
            uniform: self.uniform.saturating_add(other.uniform),
        }
    }
}

impl Sub for Words {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self {
            divergent: self.divergent.saturating_sub(other.divergent),
            vector: self.vector.saturating_sub(other.vector),
            uniform: self.uniform.saturating_sub(other.uniform),
        }
    }
}

/// How the values of a type are held.
#[derive(Clone, Copy)]
enum Storage {
    /// A boolean is a mask with a bit for each lane, which a subgroup holds once.
    Masks(u32),
    /// Of a logical pointer, only its offset in its variable is a value.
    Offset,
    Floats(u32),
    Other(u32),
}

impl Storage {
    fn of(pool: &Pool, ty: Type) -> Self {
        let scalar = pool.scalar_of(ty);
        if scalar == Type::BOOL {
            Self::Masks(pool.part_count(ty).unwrap_or(1) as u32)
        } else if pool.type_traits(ty).contains(TypeTraits::LOGICAL_POINTER) {
            Self::Offset
        } else if pool.float_kind(scalar).is_some() {
            Self::Floats(words_of(pool, ty))
        } else {
            Self::Other(words_of(pool, ty))
        }
    }

    #[inline]
    fn words(self, op: Op, is_divergent: bool) -> Words {
        match self {
            Self::Masks(words) => Words { uniform: words, ..Words::default() },
            Self::Offset if is_divergent => Words { divergent: 1, vector: 1, uniform: 0 },
            Self::Offset => Words::default(),
            Self::Floats(words) | Self::Other(words) if is_divergent => {
                Words { divergent: words, vector: words, uniform: 0 }
            }
            Self::Floats(words) if !matches!(op, Op::Load | Op::Param) => {
                Words { divergent: 0, vector: words, uniform: words }
            }
            Self::Floats(words) | Self::Other(words) => Words { uniform: words, ..Words::default() },
        }
    }
}

impl Words {
    /// What the value takes while it is live.
    pub fn of(function: &Function, uniformity: &Uniformity, value: Inst) -> Self {
        Storage::of(&function.pool, function.ty(value)).words(function.op(value), uniformity.is_divergent(value))
    }

    /// As `of`, for every id.
    fn of_all(function: &Function, uniformity: &Uniformity) -> Column<Inst, Self> {
        let mut storages = Scratch::<Type, Storage>::default();
        let weigh = |value| {
            let ty = function.ty(value);
            let storage = storages.get(ty).unwrap_or_else(|| *storages.entry(ty, Storage::of(&function.pool, ty)));
            storage.words(function.op(value), uniformity.is_divergent(value))
        };
        ids::<Inst>(function.inst_bound()).map(weigh).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pressure {
    after: Column<Inst, Words>,
    /// The first instruction after which the words are most.
    peak: Option<Inst>,
    /// The most words of each kind, wherever in the loop that is.
    in_loops: Column<Loop, Words>,
    most: Words,
}

impl Pressure {
    pub fn new(
        function: &Function,
        dominators: &Dominators,
        loops: &Loops,
        uniformity: &Uniformity,
        liveness: &Liveness,
    ) -> Self {
        let weights = Words::of_all(function, uniformity);
        let weight = |value| weights[value];
        let at_ends = liveness.weigh_ends(weight);
        let mut pressure = Self {
            after: Column::filled(function.inst_bound(), Words::default()),
            peak: None,
            most: Words::default(),
            in_loops: Column::filled(loops.len(), Words::default()),
        };
        // The latest block in which each value was seen to be used.
        let mut used_in = Column::filled(function.inst_bound(), None);
        let mut most = Words::default();
        for &block in dominators.order().iter().rev() {
            let (mut live, mut most_here) = (at_ends[block], Words::default());
            for inst in function.insts_backward(block) {
                pressure.after[inst] = live;
                most_here = most_here.each_greater(live);
                if live >= most {
                    (most, pressure.peak) = (live, Some(inst));
                }
                // The phis of a block all take their values at once.
                if function.op(inst) == Op::Phi {
                    continue;
                }
                if used_in[inst] == Some(block) || liveness.is_live_out(inst, block) {
                    live = live - weight(inst);
                }
                for used in function.operands(inst).filter_map(Value::as_inst) {
                    if used_in[used].replace(block) != Some(block) && !liveness.is_live_out(used, block) {
                        live = live + weight(used);
                    }
                }
            }
            pressure.most = pressure.most.each_greater(most_here);
            if let Some(l) = loops.innermost(block) {
                pressure.in_loops[l] = pressure.in_loops[l].each_greater(most_here);
            }
        }
        for l in loops.all().rev() {
            if let Some(parent) = loops.parent(l) {
                pressure.in_loops[parent] = pressure.in_loops[parent].each_greater(pressure.in_loops[l]);
            }
        }
        pressure
    }

    /// What is live just after the instruction, with its own result.
    #[inline]
    pub fn after(&self, inst: Inst) -> Words {
        self.after.get(inst).copied().unwrap_or_default()
    }

    /// The instruction after which most divergent words are live. `Liveness::live_after` tells their values.
    pub fn peak_place(&self) -> Option<Inst> {
        self.peak
    }

    pub fn peak(&self) -> Words {
        self.peak.map_or(Words::default(), |inst| self.after[inst])
    }

    /// The most words of each kind, wherever in the function that is.
    pub fn most(&self) -> Words {
        self.most
    }

    pub fn most_in(&self, l: Loop) -> Words {
        self.in_loops[l]
    }
}

impl Words {
    fn each_greater(self, other: Self) -> Self {
        Self {
            divergent: self.divergent.max(other.divergent),
            vector: self.vector.max(other.vector),
            uniform: self.uniform.max(other.uniform),
        }
    }
}

impl Analysis for Pressure {
    const NAME: &str = "register pressure";
    const READS_INSTS: bool = true;

    fn is_accurate(&self, function: &Function) -> bool {
        let (dominators, meter) = (Dominators::new(function, Tuning::default()), Meter::default());
        let loops = Loops::new(function, &dominators);
        let uniformity = Uniformity::new(function, &dominators, &loops, Caution::Sound, &meter);
        let liveness = Liveness::new(function, &dominators, &loops, &meter);
        let fresh = Self::new(function, &dominators, &loops, &uniformity, &liveness);
        // A smaller budget moves words from one kind to the other.
        let has_words = |words: Words| words != Words::default();
        function.all_insts().all(|inst| has_words(self.after(inst)) >= has_words(fresh.after(inst)))
    }
}

impl Cached<Pressure> {
    pub fn get(
        &mut self,
        function: &Function,
        dominators: &Dominators,
        loops: &Loops,
        uniformity: &Uniformity,
        liveness: &Liveness,
    ) -> &Pressure {
        self.get_or_build(function, || Pressure::new(function, dominators, loops, uniformity, liveness))
    }
}
