//! Blocks and branches. Constructs are opened and closed by separate calls, so that a deep nest needs no recursion.
//!
//! They come out as a shader front end lays them out, in both dialects: a merge block that nothing reaches holds only
//! `Unreachable`, and no block is open after it.

use super::{Address, Builder};
use kernmill_engine::{
    BinaryOp, Block, Construct, Flags, Id, InstData, IntPredicate, LoopHints, Meaning, Note, Notes, Op, Symbol, Type,
    Value, entity,
};
use smallvec::SmallVec;

entity! {
    /// A block that may not have begun yet.
    pub(crate) struct Label = "label";
}

impl Label {
    fn as_block(self) -> Block {
        Block::new(self.index())
    }
}

#[derive(Default)]
pub(super) struct LabelData {
    pub block: Option<Block>,
    is_targeted: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct If {
    /// The merge block if there is no else.
    otherwise: Label,
    merge: Label,
}

#[derive(Clone, Copy)]
pub(crate) struct Loop {
    pub header: Label,
    pub continue_target: Label,
    pub merge: Label,
    pub hints: LoopHints,
}

/// A loop that counts up by one from zero.
#[derive(Clone, Copy)]
pub(crate) struct Counted {
    pub shape: Loop,
    counter: Address,
}

/// Where a phi's operand that comes round a loop is to be filled in.
pub(crate) struct BackOperand(usize);

impl Builder {
    pub fn label(&mut self) -> Label {
        self.body.labels.push(LabelData::default())
    }

    pub fn labels(&mut self, count: usize) -> Vec<Label> {
        (0..count).map(|_| self.label()).collect()
    }

    pub fn is_open(&self) -> bool {
        self.body.open.is_some()
    }

    pub fn current(&self) -> Label {
        self.body.open.expect("a block is open")
    }

    /// Begins a block, into which the open one falls.
    pub fn begin(&mut self, label: Label) {
        self.jump(label);
        self.body.labels[label].block = Some(self.body.draft.begin_block(None));
        self.body.open = Some(label);
    }

    pub fn begin_merge(&mut self, merge: Label) {
        self.begin(merge);
        if !self.body.labels[merge].is_targeted {
            self.terminate(Op::Unreachable, &[], &[]);
        }
    }

    fn push_labelled(&mut self, data: InstData, operands: &[Value], labels: &[Label]) -> Value {
        let blocks: SmallVec<[Block; 4]> = labels.iter().map(|label| label.as_block()).collect();
        self.body.draft.push_labelled(data, None, operands, &blocks).into()
    }

    pub fn terminate(&mut self, op: Op, operands: &[Value], targets: &[Label]) {
        self.terminate_noted(op, operands, targets, Notes::NONE);
    }

    pub fn terminate_noted(&mut self, op: Op, operands: &[Value], targets: &[Label], notes: Notes) {
        self.body.open.take().expect("a block is open");
        targets.iter().for_each(|&target| self.body.labels[target].is_targeted = true);
        self.push_labelled(InstData { notes, ..InstData::new(op, Type::VOID) }, operands, targets);
    }

    /// Does nothing if no block is open.
    pub fn jump(&mut self, target: Label) {
        if self.is_open() {
            self.terminate(Op::Jump, &[], &[target]);
        }
    }

    pub fn branch(&mut self, condition: Value, yes: Label, no: Label) {
        self.terminate(Op::Branch, &[condition], &[yes, no]);
    }

    pub fn ret(&mut self, value: Option<Value>) {
        self.terminate(Op::Return, value.as_slice(), &[]);
    }

    pub fn switch(&mut self, selector: Value, default: Label, cases: impl IntoIterator<Item = (usize, Label)>) {
        let (mut operands, mut targets) = (vec![selector], vec![default]);
        for (value, target) in cases {
            operands.push(self.int(self.type_of(selector), value as i64));
            targets.push(target);
        }
        self.terminate(Op::Switch, &operands, &targets);
    }

    /// Takes one entry per predecessor.
    pub fn phi(&mut self, entries: &[(Value, Label)]) -> Value {
        let (values, labels): (SmallVec<[Value; 4]>, SmallVec<[Label; 4]>) = entries.iter().copied().unzip();
        self.body_ids += 1;
        self.push_labelled(InstData::new(Op::Phi, self.type_of(values[0])), &values, &labels)
    }

    fn declare(&mut self, construct: Construct) {
        if self.pool.target().is_structured {
            self.body.constructs.push((self.current(), construct));
        }
    }

    /// Makes the open block the header of a selection, and returns its merge block.
    pub fn declare_selection(&mut self) -> Label {
        let merge = self.label();
        self.declare(Construct::selection(merge.as_block()));
        merge
    }

    pub fn open_if(&mut self, condition: Value) -> If {
        self.open_selection(condition, None)
    }

    pub fn open_if_else(&mut self, condition: Value) -> If {
        let otherwise = self.label();
        self.open_selection(condition, Some(otherwise))
    }

    fn open_selection(&mut self, condition: Value, otherwise: Option<Label>) -> If {
        let (then, merge) = (self.label(), self.declare_selection());
        let otherwise = otherwise.unwrap_or(merge);
        self.branch(condition, then, otherwise);
        self.begin(then);
        If { otherwise, merge }
    }

    pub fn open_else(&mut self, selection: If) {
        self.jump(selection.merge);
        self.begin(selection.otherwise);
    }

    pub fn close_if(&mut self, selection: If) {
        self.begin_merge(selection.merge);
    }

    pub fn open_loop(&mut self, hints: LoopHints) -> Loop {
        let shape = self.begin_header(hints);
        self.end_header(shape);
        shape
    }

    /// Begins a loop's header, which may then be given phis.
    pub fn begin_header(&mut self, hints: LoopHints) -> Loop {
        let shape = Loop { header: self.label(), continue_target: self.label(), merge: self.label(), hints };
        self.begin(shape.header);
        shape
    }

    /// A phi of a header whose continue target is also its latch. `entry` comes from before the loop.
    pub fn loop_phi(&mut self, shape: Loop, entry: (Value, Label)) -> (Value, BackOperand) {
        self.header_phi(&[entry], shape.continue_target)
    }

    /// A phi of a header, with one entry for each way into the loop.
    pub fn header_phi(&mut self, entries: &[(Value, Label)], latch: Label) -> (Value, BackOperand) {
        let back = BackOperand(self.body.draft.next_operand() + entries.len());
        (self.phi(&[entries, &[(Value::UNSET, latch)]].concat()), back)
    }

    pub fn set_back_operand(&mut self, operand: BackOperand, value: Value) {
        self.body.draft.operands_mut()[operand.0] = value;
    }

    /// Makes the open block the header of the loop.
    pub fn declare_loop(&mut self, Loop { continue_target, merge, hints, .. }: Loop) {
        let (merge, continue_target) = (merge.as_block(), continue_target.as_block());
        self.declare(Construct::Loop { merge, continue_target, control: Symbol::EMPTY, hints });
    }

    pub fn end_header(&mut self, shape: Loop) {
        if self.pool.target().is_structured {
            self.declare_loop(shape);
            let next = self.label();
            self.begin(next);
        }
    }

    pub fn leave_unless(&mut self, shape: Loop, condition: Value) {
        let body = self.label();
        self.branch(condition, body, shape.merge);
        self.begin(body);
    }

    /// Begins the continue target, and tells whether anything leads there.
    pub fn open_continue(&mut self, shape: Loop) -> bool {
        self.begin(shape.continue_target);
        self.body.labels[shape.continue_target].is_targeted
    }

    /// What a back edge carries, where there is no construct to hold the hints.
    pub fn loop_notes(&mut self, hints: LoopHints) -> Notes {
        let has_note = !self.pool.target().is_structured && hints != LoopHints::default();
        let note = has_note.then_some(Note { syntax: Symbol::EMPTY, meaning: Meaning::Loop(hints) });
        self.pool.intern_notes(note.as_slice())
    }

    /// Goes round again, always or if the condition holds.
    pub fn close_loop(&mut self, shape: Loop, condition: Option<Value>) {
        let notes = self.loop_notes(shape.hints);
        match condition {
            Some(condition) => self.terminate_noted(Op::Branch, &[condition], &[shape.header, shape.merge], notes),
            None => self.terminate_noted(Op::Jump, &[], &[shape.header], notes),
        }
        self.begin_merge(shape.merge);
    }

    pub fn open_counted(&mut self, counter: Address, trips: Value, hints: LoopHints) -> Counted {
        self.store_int(counter, 0);
        let shape = self.open_loop(hints);
        let count = self.load(counter);
        let goes_on = self.compare(IntPredicate::Ult, count, trips);
        self.leave_unless(shape, goes_on);
        Counted { shape, counter }
    }

    pub fn close_counted(&mut self, Counted { shape, counter }: Counted) {
        self.open_continue(shape);
        let (count, one) = (self.load(counter), self.word(1));
        let next = self.promising(BinaryOp::Add, Flags::NO_SIGNED_WRAP, count, one);
        self.store(counter, next);
        self.close_loop(shape, None);
    }
}
