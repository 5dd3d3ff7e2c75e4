//! Debug records, and the calls of `llvm.dbg.*` that older releases have instead.
//!
//! The syntax of a `Declare` or `Value` is its variable and its expression, so the writer can spell it either way.
//! Any other record has a whole template. A payload has a declaration if it was a call.

use super::opaque::Copied;
use super::parser::Parser;
use crate::llvm::lexer::{Lexer, Parsed, Span};
use crate::llvm::template::{self, ASSIGNMENT, LOCATION};
use kernmill_engine::{DebugKind, Global, InstData, Op, PayloadData, Type};

impl Parser<'_> {
    pub fn debug_record(&mut self) -> Parsed<InstData> {
        let start = self.lexer;
        self.lexer.skip_token()?;
        let (kind, count) = match self.lexer.text_from(start.at) {
            b"#dbg_declare" => (DebugKind::Declare, 3),
            b"#dbg_value" => (DebugKind::Value, 3),
            b"#dbg_declare_value" => (DebugKind::Other, 3),
            b"#dbg_assign" => (DebugKind::Other, 6),
            b"#dbg_label" => (DebugKind::Other, 1),
            _ => return Err(start.expected("an instruction")),
        };
        let copied = &mut Copied(start.at);
        let kind = self.debug_operands(kind, count, copied, false)?;
        self.comma()?;
        let location =
            if kind == DebugKind::Other { self.hole(copied, LOCATION, Self::location)? } else { self.location()? };
        self.lexer.expect_byte(b')')?;
        Ok(self.finish_record(kind, copied, None).located(Some(location)))
    }

    /// Takes the rest of a call whose callee is at `at`, unless its arguments are not those of a record.
    pub fn debug_call(&mut self, kind: DebugKind, declaration: Global, at: usize) -> Parsed<Option<InstData>> {
        let count = match self.lexer.text_from(at) {
            b"@llvm.dbg.assign" => 6,
            b"@llvm.dbg.label" => 1,
            _ => 3,
        };
        let (before, copied) = (self.lexer, &mut Copied(at));
        match self.debug_operands(kind, count, copied, true) {
            Ok(kind) if self.lexer.eat_byte(b')') => {
                let data = self.finish_record(kind, copied, Some(declaration));
                self.call_attributes().map(|_| Some(data))
            }
            _ => {
                self.lexer = before;
                self.operands.clear();
                Ok(None)
            }
        }
    }

    /// Takes the parenthesis and that many operands, and tells what kind of record they make.
    fn debug_operands(
        &mut self,
        kind: DebugKind,
        count: usize,
        copied: &mut Copied,
        is_call: bool,
    ) -> Parsed<DebugKind> {
        self.template.clear();
        self.lexer.expect_byte(b'(')?;
        let first = self.lexer;
        if kind != DebugKind::Other && self.plain_variable(kind, is_call)? {
            return Ok(kind);
        }
        self.lexer = first;
        self.operands.clear();
        for index in 0..count {
            if index == 3 {
                self.flush(copied);
                self.template.push(ASSIGNMENT);
            }
            self.before_debug_operand(index, is_call)?;
            if self.lexer.eat("!DIArgList") {
                self.list(b"()", |parser| parser.typed_hole(copied).map(drop))?;
            } else if self.lexer.peek() == b'!' || self.lexer.peek_word() == b"distinct" {
                self.metadata()?;
            } else {
                self.typed_hole(copied)?;
            }
        }
        if count == 6 {
            self.flush(copied);
            self.template.push(ASSIGNMENT);
        }
        Ok(DebugKind::Other)
    }

    #[inline]
    fn before_debug_operand(&mut self, index: usize, is_call: bool) -> Parsed<()> {
        if index > 0 {
            self.comma()?;
        }
        if is_call { self.lexer.expect("metadata") } else { Ok(()) }
    }

    /// Takes one value, a variable and an expression, if passes can make use of them.
    fn plain_variable(&mut self, kind: DebugKind, is_call: bool) -> Parsed<bool> {
        self.before_debug_operand(0, is_call)?;
        if self.lexer.peek() == b'!' {
            return Ok(false);
        }
        self.typed_operand()?;
        self.before_debug_operand(1, is_call)?;
        let variable = self.metadata()?;
        self.before_debug_operand(2, is_call)?;
        let expression = self.metadata()?;
        if kind == DebugKind::Declare && !self.describes_values_too(expression) {
            return Ok(false);
        }
        template::append(&mut self.template, variable.of(self.text));
        self.template.extend_from_slice(if is_call { b", metadata " } else { b", " });
        template::append(&mut self.template, expression.of(self.text));
        Ok(true)
    }

    /// Whether an expression on a variable's address means the same on the value stored there.
    fn describes_values_too(&self, expression: Span) -> bool {
        expression.of(self.text) == b"!DIExpression()"
            || self.syntax.nodes.resolve(self.text, Lexer::within(self.text, expression)).is_some_and(|node| {
                match &*node.operand_list() {
                    [] => true,
                    [only] => only.rest() == b"DW_OP_deref",
                    [first, _, _] => first.rest() == b"DW_OP_LLVM_fragment",
                    _ => false,
                }
            })
    }

    fn finish_record(&mut self, kind: DebugKind, copied: &mut Copied, declaration: Option<Global>) -> InstData {
        if kind == DebugKind::Other {
            self.flush(copied);
        }
        let syntax = self.pool.intern_symbol(&self.template);
        let payload = self.pool.intern_payload(PayloadData { syntax, declaration, ..PayloadData::default() });
        InstData::new(Op::Debug(kind), Type::VOID).with_payload(payload)
    }
}
