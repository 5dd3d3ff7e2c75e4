//! What a GPU's lanes make of a function: divergence, live values and register pressure.

use super::{Block, Function, Inst, Value};
use kernmill_engine::{self as engine, Buckets, Meter};
use kernmill_systems::analysis::{self, Caution, Liveness, Pressure, Uniformity};
use std::cell::OnceCell;

/// The analyses that any edit makes stale.
#[derive(Default)]
pub(super) struct ValueAnalyses {
    users: OnceCell<Buckets<engine::Inst, engine::Inst>>,
    uniformity: OnceCell<Uniformity>,
    liveness: OnceCell<Liveness>,
    pressure: OnceCell<Pressure>,
}

/// A number of 32-bit words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Words {
    /// Those that each lane holds for itself. They limit how many subgroups can run at once.
    pub divergent: u32,
    /// Those that a subgroup holds once. A boolean is one of these, with a bit for each lane.
    pub uniform: u32,
}

impl Words {
    fn of(analysis::Words { divergent, uniform, .. }: analysis::Words) -> Self {
        Self { divergent, uniform }
    }
}

impl Function<'_> {
    fn uniformity(&self) -> &Uniformity {
        let build = || Uniformity::new(self.ir(), self.dominators(), self.loops(), Caution::Sound, &Meter::default());
        self.values.uniformity.get_or_init(build)
    }

    fn liveness(&self) -> &Liveness {
        self.values
            .liveness
            .get_or_init(|| Liveness::new(self.ir(), self.dominators(), self.loops(), &Meter::default()))
    }

    fn pressure(&self) -> &Pressure {
        let build = || Pressure::new(self.ir(), self.dominators(), self.loops(), self.uniformity(), self.liveness());
        self.values.pressure.get_or_init(build)
    }

    /// The instructions that use this one's result, each once per operand. The first call after an edit visits the
    /// whole function.
    pub fn users(&self, inst: Inst) -> impl ExactSizeIterator<Item = Inst> + '_ {
        self.values.users.get_or_init(|| self.ir().users()).of(inst.0).iter().copied().map(Inst)
    }

    /// Whether the lanes of a subgroup that compute the value together may get different results. It is false for all
    /// values if the target is no GPU.
    ///
    /// ```
    /// let module = kernmill::Module::parse(
    ///     r#"target triple = "amdgcn-amd-amdhsa"
    ///        declare i32 @llvm.amdgcn.workitem.id.x()
    ///        define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %n) {
    ///          %lane = call i32 @llvm.amdgcn.workitem.id.x()
    ///          %twice = add i32 %n, %n
    ///          %sum = add i32 %twice, %lane
    ///          store i32 %sum, ptr addrspace(1) %out
    ///          ret void
    ///        }"#,
    /// )?;
    /// let f = module.function("f")?;
    /// let code: Vec<_> = f.instructions(f.entry()).collect();
    /// assert!(!f.is_divergent(code[1]) && f.is_divergent(code[2]));
    /// // `%sum` and the two words of `%out` are live.
    /// assert_eq!(f.pressure_after(code[2]), kernmill::ir::Words { divergent: 1, uniform: 2 });
    /// # Ok::<(), kernmill::Error>(())
    /// ```
    pub fn is_divergent(&self, value: impl Into<Value>) -> bool {
        self.uniformity().is_divergent(value.into().0)
    }

    /// Whether lanes may leave the block by different edges.
    pub fn is_divergent_branch(&self, block: Block) -> bool {
        self.uniformity().is_divergent_branch(self.ir(), block.0)
    }

    /// Whether the block heads a loop that lanes may leave on different trips.
    pub fn is_divergent_loop(&self, header: Block) -> bool {
        self.loops().headed_by(header.0).is_some_and(|l| self.uniformity().is_divergent_loop(l))
    }

    /// The values that are live at the start of the block. Its own phis and their inputs are not among them.
    pub fn live_in(&self, block: Block) -> impl Iterator<Item = Inst> + '_ {
        self.liveness().live_in(block.0).map(Inst)
    }

    /// The values that are live at the end of the block.
    pub fn live_out(&self, block: Block) -> impl Iterator<Item = Inst> + '_ {
        self.liveness().live_out(block.0).map(Inst)
    }

    /// The values that are live just after the instruction. It visits the rest of the block.
    pub fn live_after(&self, inst: Inst) -> Vec<Inst> {
        self.liveness().live_after(self.ir(), inst.0).into_iter().map(Inst).collect()
    }

    /// The registers that the values of [`live_after`](Self::live_after) take.
    pub fn pressure_after(&self, inst: Inst) -> Words {
        Words::of(self.pressure().after(inst.0))
    }

    /// The first instruction after which the most divergent words are live, and of those the most uniform ones.
    pub fn peak_pressure(&self) -> Option<(Inst, Words)> {
        Some((Inst(self.pressure().peak_place()?), Words::of(self.pressure().peak())))
    }
}
