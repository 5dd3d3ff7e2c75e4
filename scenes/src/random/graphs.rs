//! Control flow of any shape, which only LLVM IR allows.

use super::Generator;
use crate::Dialect;
use crate::builder::{Address, Builder, Label, WORD};
use kernmill_engine::{Attributes, BinaryOp, IntPredicate, Module, Op, Value};

/// How often a program may take a branch that could lead backwards.
const STEPS: i64 = 40;

/// A program with irreducible cycles, parallel edges and unreachable blocks. It ends, because once its steps are used
/// up every branch leads forwards or to a block that leaves.
pub fn random_cfg_program(seed: u64) -> Module {
    let mut generator = Generator::new(seed, Dialect::Llvm);
    let steps = generator.begin_kernel_with_counter();
    let count = 2 + generator.b.below(20);
    let labels = generator.b.labels(count + 1);
    let leaves: Vec<bool> = (0..count).map(|_| generator.b.one_in(6)).collect();
    for index in 0..count {
        generator.b.begin(labels[index]);
        for _ in 0..generator.b.pick(&[0, 0, 1, 1, 2]) {
            generator.simple_statement();
        }
        generator.end_cfg_block(&labels, &leaves, index, steps);
    }
    generator.b.begin(labels[count]);
    generator.end_kernel()
}

impl Generator {
    fn begin_kernel_with_counter(&mut self) -> Address {
        self.b.begin_kernel();
        let zero = self.b.pool.zero(WORD);
        let steps = if self.b.one_in(4) { self.b.private(zero, Attributes::empty()) } else { self.b.local(WORD) };
        self.open_scope(None, &[], 3);
        self.b.store_int(steps, 0);
        steps
    }

    fn take_step(&mut self, steps: Address) -> Value {
        let taken = self.b.load(steps);
        let next = self.b.binary_with(BinaryOp::Add, taken, 1);
        self.b.store(steps, next);
        self.b.compare_with(IntPredicate::Ult, taken, STEPS)
    }

    /// A branch with hints for whatever cycle it may close.
    fn hinted_branch(&mut self, condition: Value, yes: Label, no: Label) {
        let hints = self.loop_hints();
        let notes = self.b.loop_notes(hints);
        self.b.terminate_noted(Op::Branch, &[condition], &[yes, no], notes);
    }

    fn end_cfg_block(&mut self, labels: &[Label], leaves: &[bool], index: usize, steps: Address) {
        let (later, exit) = (&labels[index + 1..], labels[labels.len() - 1]);
        let (near, any) = (self.b.pick(&later[..later.len().min(2)]), self.b.below(leaves.len()));
        match self.b.below(8) {
            _ if leaves[index] => {
                let (goes_on, target) = (self.take_step(steps), self.b.pick(&[near, labels[any]]));
                self.hinted_branch(goes_on, target, exit);
            }
            0 if leaves[any] => self.b.jump(labels[any]),
            0 | 1 => self.b.jump(near),
            2 | 3 => {
                let (condition, far) = (self.condition(1), self.b.pick(later));
                self.b.branch(condition, near, far);
            }
            4 | 5 => {
                let (goes_on, condition) = (self.take_step(steps), self.condition(1));
                let both = self.b.binary(BinaryOp::And, goes_on, condition);
                self.hinted_branch(both, labels[any], near);
            }
            _ => {
                let (goes_on, selector, no_case) = (self.take_step(steps), self.selector(), self.b.word(8));
                let selector = self.b.select(goes_on, selector, no_case);
                let targets = [near, labels[any], self.b.pick(labels), self.b.pick(later)];
                let cases: Vec<_> = (0..self.b.below(7)).map(|case| (case, self.b.pick(&targets))).collect();
                self.b.switch(selector, near, cases);
            }
        }
    }
}

/// A `kernel` of that many blocks and nothing but branches, for testing analyses. It need not end. An even seed gives
/// a chain of small regions in their natural order; an odd one gives that shuffled, or edges drawn at random.
pub fn random_graph(seed: u64, blocks: usize) -> Module {
    let (mut b, blocks) = (Builder::new(Dialect::Llvm, seed), blocks.max(1));
    let graph = if seed % 4 == 3 { tangle(&mut b, blocks) } else { chain_of_regions(&mut b, blocks) };
    let mut order: Vec<usize> = (1..blocks).collect();
    if seed % 2 == 1 {
        (1..order.len()).for_each(|last| order.swap(last, b.below(last + 1)));
    }
    b.begin_kernel();
    let selector = b.input(0);
    let condition = b.compare_with(IntPredicate::Eq, selector, 0);
    let labels = b.labels(blocks - 1);
    for block in [0].into_iter().chain(order) {
        if block > 0 {
            b.begin(labels[block - 1]);
        }
        let targets: Vec<Label> = graph[block].iter().map(|&target| labels[target - 1]).collect();
        match targets[..] {
            [] if b.one_in(4) => b.terminate(Op::Unreachable, &[], &[]),
            [] => b.ret(None),
            [target] => b.jump(target),
            [yes, no] => b.branch(condition, yes, no),
            [default, ref cases @ ..] => b.switch(selector, default, cases.iter().copied().enumerate()),
        }
    }
    b.end_function();
    b.finish()
}

/// The successors of each block. None is the entry.
type Graph = Vec<Vec<usize>>;

fn tangle(b: &mut Builder, blocks: usize) -> Graph {
    let reach = b.pick(&[3, 10, blocks]);
    let successors = |block: usize| {
        let count = if blocks == 1 { 0 } else { b.pick(&[usize::from(block == 0), 1, 1, 1, 2, 2, 2, 2, 2, 3, 5]) };
        let (low, high) = (block.saturating_sub(reach).max(1), (block + reach).min(blocks - 1));
        (0..count).map(|_| low + b.below(high - low + 1)).collect()
    };
    (0..blocks).map(successors).collect()
}

/// Each region's successors, counted from its first block. The block after its last begins the next region.
const REGIONS: &[&[&[usize]]] = &[
    &[&[1]],
    &[&[1, 2], &[2]],
    &[&[1, 2], &[3], &[3]],
    &[&[1], &[1, 2]],
    &[&[1], &[2, 3], &[1]],
    &[&[1], &[2, 5], &[3], &[2, 4], &[1]],
    &[&[1, 2, 3, 3, 4], &[2], &[4], &[4]],
    // An irreducible pair, an early return, an endless loop, and an unreachable block.
    &[&[1, 2], &[2], &[1, 3]],
    &[&[1, 2], &[]],
    &[&[1, 2], &[1]],
    &[&[2], &[2]],
];

fn chain_of_regions(b: &mut Builder, blocks: usize) -> Graph {
    let mut graph = Graph::new();
    while graph.len() + 1 < blocks {
        let (start, region) = (graph.len(), b.pick(REGIONS));
        if start + region.len() < blocks {
            graph.extend(region.iter().map(|successors| successors.iter().map(|next| start + next).collect()));
        }
    }
    graph.push(Vec::new());
    // A few long edges make loops and selections around many regions.
    for _ in 0..b.below(4).min(blocks - 1) {
        let (from, to) = (b.below(blocks), 1 + b.below(blocks - 1));
        graph[from].push(to);
    }
    graph
}
