//! Register pressure: the 32-bit words that are live after each instruction.
//!
//! A GPU keeps a uniform value once for a subgroup and a divergent one once for each lane, so the two are counted apart.
//! It is the divergent words that limit how many subgroups run at once.

use super::{Analysis, Cached, Caution, Dominators, Liveness, Loop, Loops, Uniformity};
use crate::facts::words_of;
use kernmill_engine::{Column, Function, Inst, Meter, Op, Scratch, Tuning, Type, TypeTraits, Value};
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

impl Words {
    /// What the value takes while it is live.
    #[inline]
    pub fn of(function: &Function, uniformity: &Uniformity, value: Inst) -> Self {
        let (pool, ty, is_divergent) = (&function.pool, function.ty(value), uniformity.is_divergent(value));
        let scalar = pool.scalar_of(ty);
        if scalar == Type::BOOL {
            // A boolean is a mask with a bit for each lane, which a subgroup holds once.
            return Self { uniform: pool.part_count(ty).unwrap_or(1) as u32, ..Self::default() };
        }
        // Of a logical pointer, only its offset in its variable is a value.
        let is_logical = pool.type_traits(ty).contains(TypeTraits::LOGICAL_POINTER);
        let words = if is_logical { u32::from(is_divergent) } else { words_of(pool, ty) };
        if is_divergent {
            return Self { divergent: words, vector: words, uniform: 0 };
        }
        let is_computed_float =
            pool.float_kind(scalar).is_some() && !matches!(function.op(value), Op::Load | Op::Param);
        Self { divergent: 0, vector: if is_computed_float { words } else { 0 }, uniform: words }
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
        let weight = |value| Words::of(function, uniformity, value);
        let at_ends = liveness.weigh_ends(weight);
        let mut pressure = Self {
            after: Column::filled(function.inst_bound(), Words::default()),
            peak: None,
            most: Words::default(),
            in_loops: Column::filled(loops.len(), Words::default()),
        };
        let (mut used_later, mut most) = (Scratch::default(), Words::default());
        for &block in dominators.order().iter().rev() {
            let (mut live, mut most_here) = (at_ends[block], Words::default());
            used_later.clear();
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
                if used_later.contains(inst) || liveness.is_live_out(inst, block) {
                    live = live - weight(inst);
                }
                for used in function.operands(inst).filter_map(Value::as_inst) {
                    if used_later.insert(used, ()) && !liveness.is_live_out(used, block) {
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
