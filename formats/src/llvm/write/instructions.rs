//! Blocks and instructions.

use super::numbering::{Numbering, Spelling, Stretch};
use super::printer::Printer;
use crate::llvm::keywords::{FLOAT_PREDICATES, binary_keyword, cast_keyword, int_predicate_keyword};
use crate::llvm::lexer::Span;
use crate::llvm::template::{self, ASSIGNMENT, CALLEE, FACTS, LABEL, LOCATION, NO_UNDEF, TYPED_VALUE, VALUE};
use crate::llvm::window::find;
use kernmill_engine::{Block, Flags, Function, Inst, InstData, Notes, Op, Symbol, Type, UnaryOp, Value, ValueKind};
use std::ops::{Deref, DerefMut};

/// A printer at work on one function.
pub struct Body<'p, 'a> {
    printer: &'p mut Printer<'a>,
    pub function: &'p Function,
    pub numbering: &'p Numbering,
}

impl<'a> Deref for Body<'_, 'a> {
    type Target = Printer<'a>;

    #[inline(always)]
    fn deref(&self) -> &Printer<'a> {
        self.printer
    }
}

impl DerefMut for Body<'_, '_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.printer
    }
}

impl<'a> Printer<'a> {
    pub fn body<'p>(&'p mut self, function: &'p Function, numbering: &'p Numbering) -> Body<'p, 'a> {
        Body { printer: self, function, numbering }
    }
}

impl Body<'_, '_> {
    pub fn stretch(&mut self, Stretch { start: (first, index), end }: Stretch) {
        let (function, numbering) = (self.function, self.numbering);
        let mut resumed = Some(first).filter(|&first| function.previous_with_debug(first).is_some());
        for &block in &numbering.layout[index..] {
            let mut next = resumed.take().or_else(|| {
                let first = function.insts_with_debug(block).next().filter(|&first| Some(first) != end)?;
                self.label(block);
                self.pad_first(block, first)
            });
            while let Some(inst) = next.filter(|&inst| Some(inst) != end) {
                self.print_line(inst);
                next = function.next_with_debug(inst);
            }
            if end.is_some_and(|end| function.block_of(end) == block) {
                return;
            }
        }
        self.put("}\n");
    }

    #[inline(always)]
    fn local(&mut self, before: &'static str, spelling: Spelling) {
        self.printer.local(before, spelling, self.function.global());
    }

    fn label(&mut self, block: Block) {
        let spelling = self.numbering.blocks[block];
        if block != Block::ENTRY {
            self.byte(b'\n');
        } else if spelling.number_or_offset().is_ok() {
            return;
        }
        self.local("", spelling);
        self.put(":\n");
    }

    /// Passes put records right after the phis, but a pad must stand there. Prints the block up to its pad if it has
    /// to, and returns the next instruction.
    #[inline]
    fn pad_first(&mut self, block: Block, first: Inst) -> Option<Inst> {
        let function = self.function;
        if !function.has_debug_records() || function.is_pristine() {
            return Some(first);
        }
        let Some(pad) = function.body(block).next().filter(|&inst| function.op(inst).is_pad()) else {
            return Some(first);
        };
        let before = function.insts_with_debug(block).take_while(|&inst| inst != pad);
        let (records, phis): (Vec<_>, Vec<_>) = before.partition(|&inst| function.op(inst).is_debug());
        phis.into_iter().chain([pad]).chain(records).for_each(|inst| self.line(inst));
        function.next_with_debug(pad)
    }

    /// What `print` prints.
    pub fn capture(&mut self, print: impl FnOnce(&mut Self)) -> Vec<u8> {
        let start = self.out.len();
        print(self);
        self.out[start..].to_vec()
    }

    pub fn listed(&mut self, inst: Inst) {
        if self.function.op(inst) == Op::Param { self.typed(inst.into()) } else { self.line(inst) }
    }

    #[inline(never)]
    fn line(&mut self, inst: Inst) {
        self.print_line(inst);
    }

    /// As `line`, for the one loop that prints nearly all of them.
    #[inline(always)]
    fn print_line(&mut self, inst: Inst) {
        let function = self.function;
        let (InstData { op, ty, notes, location, .. }, operands) =
            (function.data(inst), function.settled_operands(inst));
        // Compaction leaves this where an operand was removed.
        if operands.iter().any(|&operand| operand >= Value::UNSET) {
            return self.lacks_definition(function.global());
        }
        if let Op::Debug(kind) = op {
            return self.debug_record(inst, kind);
        }
        if ty == Type::VOID {
            self.put("  ");
        } else {
            self.local("  %", self.numbering.values[inst]);
            self.put(" = ");
        }
        self.instruction(inst, op, ty, operands);
        if let Some(location) = location.filter(|_| self.context.keeps_locations()) {
            self.put(", !dbg ");
            self.location(location);
        }
        if notes != Notes::NONE {
            self.notes(inst);
        }
        self.byte(b'\n');
    }

    #[inline(always)]
    pub fn value(&mut self, value: Value) {
        match value.kind() {
            ValueKind::Const(constant) => self.constant(constant),
            ValueKind::Inst(inst) => self.local("%", self.numbering.values[inst]),
        }
    }

    pub fn typed(&mut self, value: Value) {
        match value.kind() {
            ValueKind::Const(constant) => self.typed_constant(constant),
            ValueKind::Inst(inst) => {
                let (ty, spelling) = (self.function.ty(inst), self.numbering.values[inst]);
                self.ty(ty);
                self.local(" %", spelling);
            }
        }
    }

    pub fn typed_list(&mut self, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            if index > 0 {
                self.put(", ");
            }
            self.typed(value);
        }
    }

    pub fn block(&mut self, block: Block) {
        self.local("%", self.numbering.blocks[block]);
    }

    fn successor(&mut self, terminator: Inst, index: usize) {
        let target = self.function.successor(self.function.block_of(terminator), index);
        self.local("label %", self.numbering.blocks[target]);
    }

    /// The opcode and the flags.
    #[inline(always)]
    fn open(&mut self, keyword: impl AsRef<[u8]>, inst: Inst) {
        let (op, flags) = (self.function.op(inst), self.function.flags(inst));
        self.put(keyword);
        self.byte(b' ');
        self.flags(op, flags);
    }

    fn pair(&mut self, left: Value, right: Value) {
        self.typed(left);
        self.put(", ");
        self.value(right);
    }

    #[inline(always)]
    fn instruction(&mut self, inst: Inst, op: Op, ty: Type, operands: &[Value]) {
        match (op, operands) {
            (Op::Load, &[address]) => {
                self.open_access("load ", inst);
                self.ty(ty);
                self.close_access(inst, address);
            }
            (Op::Store, &[address, value]) => {
                self.open_access("store ", inst);
                self.typed(value);
                self.close_access(inst, address);
            }
            (Op::Binary(op), &[left, right]) if let Some(keyword) = binary_keyword(op) => {
                self.open(keyword, inst);
                self.pair(left, right);
            }
            (Op::ICmp(predicate), &[left, right]) => {
                self.open("icmp", inst);
                self.put(int_predicate_keyword(predicate).unwrap_or_default());
                self.byte(b' ');
                self.pair(left, right);
            }
            (Op::Cast(op), &[value]) => {
                self.open(cast_keyword(op).unwrap_or_default(), inst);
                self.typed(value);
                self.put(" to ");
                self.ty(ty);
            }
            (Op::Offset, operands) => {
                self.open("getelementptr", inst);
                let element = self.function.payload_data(inst).ty.unwrap_or(Type::VOID);
                self.ty(element);
                self.put(", ");
                self.typed_list(operands);
            }
            (Op::Jump, _) => {
                self.put("br ");
                self.successor(inst, 0);
            }
            (Op::Branch, &[condition]) => {
                self.put("br i1 ");
                self.value(condition);
                for index in 0..2 {
                    self.put(", ");
                    self.successor(inst, index);
                }
            }
            (Op::Phi, operands) => self.phi(inst, operands),
            (Op::Call | Op::Invoke | Op::Intrinsic(_), operands) => self.call(inst, operands),
            (_, operands) => self.rarer_instruction(inst, op, operands),
        }
    }

    fn rarer_instruction(&mut self, inst: Inst, op: Op, operands: &[Value]) {
        let keyword = match (op, operands) {
            (Op::Alloca, _) => return self.alloca(inst, operands),
            (Op::Switch, _) => return self.switch(inst, operands),
            (Op::Extract, _) => return self.aggregate_access("extractvalue ", "extractelement ", operands, 1),
            (Op::Insert, _) => return self.aggregate_access("insertvalue ", "insertelement ", operands, 2),
            (Op::Return, []) => return self.put("ret void"),
            (Op::Unreachable, _) => return self.put("unreachable"),
            (Op::Opaque | Op::OpaqueTerminator | Op::LandingPad | Op::FuncletPad, _) => return self.opaque(inst),
            (Op::FCmp(predicate), &[left, right]) => {
                self.open("fcmp", inst);
                self.put(FLOAT_PREDICATES[usize::from(predicate.bits() & 15)]);
                self.byte(b' ');
                return self.pair(left, right);
            }
            (Op::Unary(UnaryOp::Not | UnaryOp::Neg) | Op::Copy, &[value]) => return self.emulated(inst, value),
            (Op::Unary(UnaryOp::FNeg), _) => "fneg",
            (Op::Freeze, _) => "freeze",
            (Op::Select, _) => "select",
            (Op::ExtractElement, _) => "extractelement",
            (Op::InsertElement, _) => "insertelement",
            (Op::Shuffle, _) => "shufflevector",
            (Op::Return, _) => "ret",
            (Op::Resume, _) => "resume",
            _ => return self.cannot_spell(op),
        };
        self.open(keyword, inst);
        self.typed_list(operands);
    }

    /// What LLVM has no instruction for.
    fn emulated(&mut self, inst: Inst, value: Value) {
        let (op, ty) = (self.function.op(inst), self.function.ty(inst));
        let element = self.pool.scalar_of(ty);
        if op == Op::Copy {
            self.put("select i1 true, ");
            return self.typed_list(&[value, value]);
        }
        if op == Op::Unary(UnaryOp::Neg) {
            self.open("sub", inst);
            self.ty(ty);
            self.put(if element == ty { " 0, " } else { " zeroinitializer, " });
            return self.value(value);
        }
        self.put("xor ");
        self.typed(value);
        if element == ty {
            return self.put(", -1");
        }
        let (open, lanes, close) = self.spelled_lanes(ty).map_or((", splat (", 1, ")"), |lanes| (", <", lanes, ">"));
        self.put(open);
        self.separated(0..lanes, |printer, _| {
            printer.ty(element);
            printer.put(" -1");
        });
        self.put(close);
    }

    #[inline(always)]
    fn open_access(&mut self, keyword: &str, inst: Inst) {
        let flags = self.function.flags(inst);
        self.put(keyword);
        if flags.contains(Flags::ATOMIC) {
            self.put("atomic ");
        }
        if flags.contains(Flags::VOLATILE) {
            self.put("volatile ");
        }
    }

    #[inline(always)]
    fn close_access(&mut self, inst: Inst, address: Value) {
        let function = self.function;
        self.put(", ");
        self.typed(address);
        if function.flags(inst).contains(Flags::ATOMIC) {
            let ordering = function.pool.symbol(function.payload_data(inst).syntax);
            let default = if function.flags(inst).contains(Flags::ORDERED) { "seq_cst" } else { "unordered" };
            self.byte(b' ');
            self.put(if ordering.is_empty() { default.as_bytes() } else { ordering });
        }
        self.alignment(inst);
    }

    #[inline(always)]
    fn alignment(&mut self, inst: Inst) {
        match self.function.flags(inst).alignment() {
            Some(bytes @ 0..10) => self.put([b',', b' ', b'a', b'l', b'i', b'g', b'n', b' ', b'0' + bytes as u8]),
            Some(bytes) => {
                self.put(", align ");
                self.number(bytes.min(1 << 32));
            }
            None => {}
        }
    }

    fn alloca(&mut self, inst: Inst, count: &[Value]) {
        let function = self.function;
        let (payload, ty) = (function.payload_data(inst), function.ty(inst));
        self.put("alloca ");
        if payload.syntax != Symbol::EMPTY {
            self.put(function.pool.symbol(payload.syntax));
            self.byte(b' ');
        }
        self.ty(payload.ty.unwrap_or(Type::VOID));
        if let &[count] = count {
            self.put(", ");
            self.typed(count);
        }
        self.alignment(inst);
        if self.pool.address_space(ty).is_some_and(|space| space.0 != 0) {
            self.byte(b',');
            self.address_space(ty);
        }
    }

    fn phi(&mut self, inst: Inst, operands: &[Value]) {
        let function = self.function;
        let (edges, order) = (function.predecessors(function.block_of(inst)), function.written_phi_order(inst));
        self.open("phi", inst);
        self.ty(function.ty(inst));
        for index in 0..operands.len() {
            let slot = order.and_then(|order| order.get(index)).map_or(index, |&slot| slot as usize);
            self.put(if index == 0 { " [ " } else { ", [ " });
            self.value(operands[slot]);
            self.local(", %", self.numbering.blocks[edges[slot].block]);
            self.put(" ]");
        }
    }

    fn switch(&mut self, inst: Inst, operands: &[Value]) {
        for (index, &value) in operands.iter().enumerate() {
            self.put(if index == 0 { "switch " } else { "    " });
            self.typed(value);
            self.put(", ");
            self.successor(inst, index);
            self.put(if index == 0 { " [\n" } else { "\n" });
        }
        self.put("  ]");
    }

    fn aggregate_access(&mut self, keyword: &str, for_vectors: &str, operands: &[Value], values: usize) {
        let (values, indices) = operands.split_at(values.min(operands.len()));
        if values.first().is_some_and(|&whole| !self.pool.is_aggregate(self.function.type_of(whole))) {
            self.put(for_vectors);
            return self.typed_list(operands);
        }
        self.put(keyword);
        self.typed_list(values);
        for &index in indices {
            let index = self.pool.as_u64(index).unwrap_or_default();
            self.put(", ");
            self.number(index);
        }
    }

    fn call(&mut self, inst: Inst, operands: &[Value]) {
        let function = self.function;
        let (op, flags, syntax) = (function.op(inst), function.flags(inst), function.payload_data(inst).syntax);
        if op == Op::Invoke {
            self.put("invoke ");
        } else {
            self.tail_marker(flags);
            self.open("call", inst);
        }
        if syntax == Symbol::EMPTY {
            self.made_call(inst, operands)
        } else {
            self.fill_symbol(inst, syntax)
        }
        if op == Op::Invoke {
            self.put("\n          to ");
            self.successor(inst, 0);
            self.put(" unwind ");
            self.successor(inst, 1);
        }
    }

    pub fn tail_marker(&mut self, flags: Flags) {
        if !flags.intersects(Flags::MUST_TAIL | Flags::TAIL | Flags::NO_TAIL) {
            return;
        }
        let markers = [(Flags::MUST_TAIL, "musttail "), (Flags::TAIL, "tail "), (Flags::NO_TAIL, "notail ")];
        if let Some((_, marker)) = markers.iter().find(|(flag, _)| flags.contains(*flag)) {
            self.put(marker);
        }
    }

    fn opaque(&mut self, inst: Inst) {
        let function = self.function;
        match function.payload_data(inst).syntax {
            Symbol::EMPTY => self.cannot_spell(function.op(inst)),
            template => {
                self.tail_marker(function.flags(inst));
                self.fill_symbol(inst, template);
            }
        }
    }

    /// Prints a template with the instruction's operands and successors in its holes. It is searched for them once.
    fn fill_symbol(&mut self, inst: Inst, template: Symbol) {
        let mut segments = self.spellings.templates.get(template);
        if segments.end == 0 {
            segments = self.split(self.function.pool.symbol(template));
            self.spellings.templates.set(template, segments);
        }
        self.fill_segments(inst, segments);
    }

    /// As `fill_symbol`, for a template that is not likely to come again.
    pub fn fill(&mut self, inst: Inst, template: &[u8]) {
        let segments = self.split(template);
        self.fill_segments(inst, segments);
    }

    /// Makes a spelling of the text before each hole, and returns where those are among the segments.
    fn split(&mut self, template: &[u8]) -> Span {
        let (first, printed, mut at) = (self.spellings.segments.len(), self.out.len(), 0);
        self.put(template);
        let text = self.remember(printed);
        self.out.truncate(printed);
        if text.len() < template.len() {
            self.cannot_spell("this much text");
            return Span::default();
        }
        while at <= template.len() {
            let hole = find(template, at, template::holes_in);
            let span = Span::new(text.start as usize + at, text.start as usize + hole);
            self.spellings.segments.push((span, template.get(hole).copied().unwrap_or(0)));
            at = hole + 1;
        }
        Span::new(first, self.spellings.segments.len())
    }

    fn fill_segments(&mut self, inst: Inst, segments: Span) {
        let function = self.function;
        let operands = function.settled_operands(inst);
        let (mut operand, mut successor) = (0, 0);
        for index in segments.start..segments.end {
            let (text, hole) = self.spellings.segments[index as usize];
            self.repeat(text);
            if hole == VALUE
                && let Some(&value) = operands.get(operand)
            {
                self.value(value);
                operand += 1;
            } else if hole != 0 {
                self.fill_hole(inst, hole, operand, successor);
                operand += usize::from(hole == TYPED_VALUE);
                successor += usize::from(hole == LABEL);
            }
        }
    }

    /// Any hole but a `VALUE`, given which operand and which successor are next.
    #[inline(never)]
    fn fill_hole(&mut self, inst: Inst, hole: u8, operand: usize, successor: usize) {
        let function = self.function;
        let (operands, payload) = (|| function.settled_operands(inst), || function.payload_data(inst));
        match hole {
            TYPED_VALUE if let Some(&value) = operands().get(operand) => {
                if function.op(inst).is_debug() {
                    self.debug_operand(value)
                } else {
                    self.typed(value)
                }
            }
            CALLEE if let Some(declaration) = payload().declaration => self.global(declaration),
            CALLEE if let Some(&callee) = operands().last() => self.value(callee),
            LABEL => self.successor(inst, successor),
            FACTS => self.size_attributes(&payload().arguments.get(operand).copied().unwrap_or_default()),
            NO_UNDEF => self.put(if function.is_pristine() { "noundef " } else { "" }),
            LOCATION if let Some(location) = function.location(inst) => self.location(location),
            ASSIGNMENT => {}
            _ => self.cannot_spell(function.op(inst)),
        }
    }
}
