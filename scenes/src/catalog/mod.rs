//! The megakernels: large programs of one shape each, for benchmarks and for tests of growth.
//!
//! Every scene exists in both dialects, and runs in about as many steps as a small multiple of its size. A shape that
//! would pass one of SPIR-V's limits on nesting, cases or variables grows to that limit and then repeats.

mod calls;
mod control;
mod memory;
mod ordinary;
mod products;
mod stage;
mod values;

use crate::Dialect;
use kernmill_engine::Module;
use kernmill_engine::spirv::MAX_BOUND;
use stage::Stage;

pub const MAX_SCENE_INSTRUCTIONS: usize = 10_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Scene {
    pub name: &'static str,
    pub description: &'static str,
    /// It is made to bring out the worst in an algorithm, rather than to resemble a real program.
    pub is_worst_case: bool,
    generate: fn(&mut Stage),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooLarge {
    #[error("a scene may have at most {MAX_SCENE_INSTRUCTIONS} instructions")]
    Instructions,
    #[error("at this size the scene needs more than the {MAX_BOUND} ids that SPIR-V allows")]
    Ids,
}

impl Scene {
    /// Builds the scene with about that many instructions, or a hundred or so if that is more.
    pub fn build(&self, instructions: usize, seed: u64, dialect: Dialect) -> Result<Module, TooLarge> {
        if instructions > MAX_SCENE_INSTRUCTIONS {
            return Err(TooLarge::Instructions);
        }
        let mut stage = Stage::new(dialect, seed, instructions);
        (self.generate)(&mut stage);
        let builder = stage.end_kernel();
        if dialect == Dialect::Spirv && builder.id_bound() > MAX_BOUND as usize {
            return Err(TooLarge::Ids);
        }
        Ok(builder.finish())
    }
}

pub fn scene(name: &str) -> Option<&'static Scene> {
    SCENES.iter().find(|scene| scene.name == name)
}

const fn plain(name: &'static str, generate: fn(&mut Stage), description: &'static str) -> Scene {
    Scene { name, description, is_worst_case: false, generate }
}

const fn worst(name: &'static str, generate: fn(&mut Stage), description: &'static str) -> Scene {
    Scene { name, description, is_worst_case: true, generate }
}

pub const SCENES: &[Scene] = &[
    plain("straight", ordinary::straight, "One block of arithmetic on a few variables"),
    plain("chain", ordinary::chain, "A chain of blocks joined by jumps"),
    plain("diamonds", ordinary::diamonds, "One if or if-else after another"),
    plain("loops", ordinary::loops, "One short counted loop after another"),
    plain("nest", ordinary::nest, "Loops and ifs nested up to eight deep"),
    plain("uber", ordinary::uber, "A big switch in a loop"),
    plain("recurrence", ordinary::recurrence, "One loop with a long chain of sums on its counter"),
    plain("locals", ordinary::locals, "Many short-lived structs, vectors and arrays"),
    plain("ubershader", ordinary::ubershader, "Features guarded by 32 specialization constants"),
    worst("deep-ifs", control::deep_ifs, "Ifs nested as deep as they can be"),
    worst("deep-loops", control::deep_loops, "Loops nested as deep as they can be, each with an invariant"),
    worst("deep-repeats", control::deep_repeats, "Nested do-while loops, whose dominance frontiers are quadratic"),
    worst("twin-switches", control::twin_switches, "Two wide switches to the same targets"),
    worst("fallthrough", control::fallthrough, "A wide switch whose cases fall into each other"),
    worst("many-exits", control::many_exits, "One loop with very many breaks and continues"),
    worst("empty-blocks", control::empty_blocks, "A wide switch whose cases reach one phi through empty blocks"),
    worst("equality-chain", control::equality_chain, "A long else-if chain that tests one value"),
    worst("flags", control::flags, "Branches on phis of constants, each feeding the next"),
    worst("cascade", control::cascade, "Branches that each become constant once the one before is folded"),
    worst("irreducible", control::irreducible, "A web of cycles with many entries"),
    worst("wide-phis", values::wide_phis, "Phis with very many operands"),
    worst("live-variables", values::live_variables, "Many variables that are live across many branches"),
    worst("many-uses", values::many_uses, "One value with very many uses and very many equals"),
    worst("phi-shift", values::phi_shift, "A value shifted through a long chain of phis in one loop"),
    worst("deep-expression", values::deep_expression, "One expression in which every step uses the last two"),
    worst("dead-cycles", values::dead_cycles, "Loops whose results feed only each other"),
    worst("loop-chain", values::loop_chain, "Loops that each start from the exit value of the one before"),
    worst("many-counters", values::many_counters, "One loop with very many counters of rising degree"),
    worst("triangular-loops", values::triangular_loops, "Nested loops that each start from the counter around them"),
    worst("unroll", values::unroll, "Many eight-trip loops that ask to be unrolled"),
    worst("insert-chain", values::insert_chain, "A long chain of insertions into one array value"),
    worst("distinct-stores", memory::distinct_stores, "Stores to every element of a big array, then loads of them"),
    worst("equal-stores", memory::equal_stores, "Conditional stores to one place"),
    worst("far-loads", memory::far_loads, "Loads whose store lies beyond very many others"),
    worst("copy-chain", memory::copy_chain, "A struct copied through many variables"),
    worst("many-globals", memory::many_globals, "Many private globals, half of them unused"),
    worst("deep-types", memory::deep_types, "Deeply nested types, constants and addresses"),
    worst("many-functions", calls::many_functions, "Many small functions, each called once"),
    worst("call-chain", calls::call_chain, "Functions that each call the one before"),
    worst("call-tree", calls::call_tree, "Functions that each call the one before twice"),
    worst("early-returns", calls::early_returns, "A function with very many returns inside a loop"),
    worst("big-array", calls::big_array, "A big array passed by value to many calls"),
    worst("wrappers", calls::wrappers, "A chain of wrappers, each of which the kernel calls too"),
    worst("folding-callee", calls::folding_callee, "Many calls of a long function that folds to almost nothing"),
    worst("dead-at-exit", products::dead_at_exit, "Many short-lived variables between as many breaks"),
    worst("switch-variables", products::switch_variables, "Many variables that are live across as many cases"),
    worst("switch-stores", products::switch_stores, "Many array elements that change in as many cases"),
    worst("nest-variables", products::nest_variables, "Many variables that change inside as many nested loops"),
    worst("nest-stores", products::nest_stores, "Many array elements that change inside as many nested loops"),
    worst("returns-and-values", products::returns_and_values, "Many returns in a loop that as many values leave"),
    worst("wide-callee", products::wide_callee, "Many calls of a short function with a wide switch"),
];
