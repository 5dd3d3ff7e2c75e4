//! Debug records and attachments.
//!
//! Some metadata must belong to the function that holds it. After inlining it may not, so there a loop's node loses its
//! source range, and assignment tracking falls back to plain values.

use super::instructions::Body;
use crate::llvm::lexer::Lexer;
use crate::llvm::metadata::{Node, NodeId};
use crate::llvm::syntax::Syntax;
use crate::llvm::template::ASSIGNMENT;
use kernmill_engine::{Const, DebugKind, FunctionTraits, Inst, Meaning, Op, Type, Value};
use smallvec::SmallVec;

/// The longest chain of typedefs and qualifiers that is followed to a size.
const MOST_DERIVED_TYPES: usize = 256;

/// A part of a variable, in bits.
#[derive(Clone, Copy)]
struct Fragment {
    offset: u64,
    size: u64,
}

impl Body<'_, '_> {
    fn tracks_assignments(&self) -> bool {
        let is_own_code = !self.numbering.has_inlined_locations
            && (self.function.is_pristine() || self.function.traits().contains(FunctionTraits::HAS_DEBUG_INFO));
        is_own_code && !self.context.strips_debug
    }

    #[inline]
    pub fn notes(&mut self, inst: Inst) {
        let notes = self.function.notes(inst);
        let known = self.spellings.notes.get(notes);
        if !self.repeat(known) {
            let start = self.out.len();
            if self.spell_notes(inst) {
                let span = self.remember(start);
                self.spellings.notes.set(notes, span);
            }
        }
    }

    /// Tells whether they are spelled the same on any instruction.
    fn spell_notes(&mut self, inst: Inst) -> bool {
        let mut is_same_anywhere = true;
        let (function, context) = (self.function, self.context);
        for note in function.pool.notes(function.notes(inst)) {
            let text = function.pool.symbol(note.syntax);
            let is_kept_here = match note.meaning {
                Meaning::Loop(hints) if text.is_empty() => {
                    self.made_loop_hints(hints);
                    Some(false)
                }
                Meaning::Loop(_) => Some(true),
                Meaning::BranchWeights => Some(function.op(inst).is_terminator()),
                Meaning::Hint if text.starts_with(b"!DIAssignID") => Some(self.tracks_assignments()),
                Meaning::Hint if text.starts_with(b"!heapallocsite") => Some(!context.strips_debug),
                _ => None,
            };
            is_same_anywhere &= is_kept_here.is_none() && !context.new_nodes.loops.contains_key(&note.syntax);
            if is_kept_here == Some(false) || text.is_empty() {
                continue;
            }
            self.put(", ");
            let may_be_foreign = context.strips_debug || self.numbering.has_inlined_locations;
            match may_be_foreign.then(|| context.new_nodes.loops.get(&note.syntax)).flatten() {
                Some(id) => {
                    self.put("!llvm.loop !");
                    self.number(id.0);
                }
                None => self.copy(text),
            }
        }
        is_same_anywhere
    }

    pub fn debug_record(&mut self, inst: Inst, kind: DebugKind) {
        let function = self.function;
        let (payload, location) = (function.payload_data(inst), function.location(inst));
        let (syntax, is_call) = (function.pool.symbol(payload.syntax), payload.declaration.is_some());
        let has_place = location.is_some() || (is_call && function.is_pristine());
        if !self.context.keeps_locations() || !has_place || syntax.is_empty() {
            return;
        }
        match (kind, function.settled_operands(inst)) {
            (DebugKind::Other, _) => self.other_record(inst, syntax, is_call),
            (_, &[value]) => self.variable_record(inst, value, syntax, is_call),
            (_, &[value, offset, size, ..]) => match self.narrowed(syntax, offset, size, is_call) {
                Some(narrowed) => self.variable_record(inst, value, &narrowed, is_call),
                None => return,
            },
            _ => return,
        }
        if let Some(location) = location.filter(|_| is_call) {
            self.put(", !dbg ");
            self.location(location);
        }
        self.byte(b'\n');
    }

    /// A record keeps nothing alive, so it may be left naming a value or a global that is gone.
    pub fn debug_operand(&mut self, value: Value) {
        if !self.is_gone(value) {
            return self.typed(value);
        }
        let ty = self.function.type_of(value);
        self.ty(ty);
        self.put(" poison");
    }

    fn is_gone(&self, value: Value) -> bool {
        let mut waiting: SmallVec<[Const; 4]> = value.as_const().into_iter().collect();
        while let Some(constant) = waiting.pop() {
            if self.pool.as_global(constant).is_some_and(|global| self.pool.global(global).is_removed) {
                return true;
            }
            waiting.extend_from_slice(self.pool.const_kind(constant).children());
        }
        value.as_inst().is_some_and(|inst| self.function.is_removed(inst) && self.function.ty(inst) != Type::VOID)
    }

    fn open_debug_call(&mut self, inst: Inst) {
        self.put("  ");
        self.tail_marker(self.function.flags(inst));
        self.put("call void ");
    }

    fn open_value_call(&mut self) {
        const NAME: &str = "@llvm.dbg.value";
        if !self.needs.declarations.contains_key(NAME.as_bytes()) {
            self.needs.declarations.insert(NAME.into(), format!("void {NAME}(metadata, metadata, metadata)").into());
        }
        self.put(NAME);
    }

    fn variable_record(&mut self, inst: Inst, value: Value, variable: &[u8], is_call: bool) {
        let is_value = self.function.op(inst) == Op::Debug(DebugKind::Value);
        if is_call {
            self.open_debug_call(inst);
            if is_value {
                self.open_value_call()
            } else {
                self.put("@llvm.dbg.declare")
            }
            self.put("(metadata ");
        } else {
            self.put(if is_value { "    #dbg_value(" } else { "    #dbg_declare(" });
        }
        self.debug_operand(value);
        self.put(if is_call { ", metadata " } else { ", " });
        self.put(variable);
        if let Some(location) = self.function.location(inst).filter(|_| !is_call) {
            self.put(", ");
            self.location(location);
        }
        self.byte(b')');
    }

    fn other_record(&mut self, inst: Inst, template: &[u8], is_call: bool) {
        if is_call {
            self.open_debug_call(inst)
        } else {
            self.put("    ")
        }
        let parts: SmallVec<[&[u8]; 3]> = template.split(|&byte| byte == ASSIGNMENT).collect();
        match *parts {
            [head, _, tail] if !self.tracks_assignments() => {
                if is_call {
                    self.open_value_call()
                } else {
                    self.put("#dbg_value")
                }
                self.fill(inst, &head[memchr::memchr(b'(', head).unwrap_or_default()..]);
                self.fill(inst, tail);
            }
            _ => self.fill(inst, template),
        }
    }

    /// A variable and an expression for some of the bits that `syntax` describes, unless that cannot be said.
    fn narrowed(&mut self, syntax: &[u8], offset: Value, size: Value, is_call: bool) -> Option<Vec<u8>> {
        let (module, mut lexer) = (self.context.syntax?, Lexer::new(syntax, 0));
        let part = Fragment { offset: self.pool.as_u64(offset)?, size: self.pool.as_u64(size)? };
        let variable = lexer.peek_node_id()?;
        lexer.skip_metadata().ok()?;
        lexer.eat_byte(b',');
        lexer.eat("metadata");
        let whole = *self.variable_sizes.entry(variable).or_insert_with(|| variable_size(module, variable));
        let within = match *module.nodes.resolve(&module.source, lexer)?.operand_list() {
            [] => Fragment { offset: 0, size: whole.unwrap_or(u64::MAX) },
            [first, mut offset, mut size] if first.rest() == b"DW_OP_LLVM_fragment" => {
                Fragment { offset: offset.number().ok()?, size: size.number().ok()? }
            }
            _ => return None,
        };
        let size = part.size.min(within.size.checked_sub(part.offset)?);
        let offset = within.offset.checked_add(part.offset).filter(|&offset| size > 0 && offset <= u32::MAX.into())?;
        let fragment =
            if Some(size) == whole { String::new() } else { format!("DW_OP_LLVM_fragment, {offset}, {size}") };
        Some(format!("!{}, {}!DIExpression({fragment})", variable.0, if is_call { "metadata " } else { "" }).into())
    }
}

/// In bits.
fn variable_size(syntax: &Syntax, variable: NodeId) -> Option<u64> {
    let follow = |node: Node<'_>, field| syntax.nodes.get(&syntax.source, node.field(field)?.peek_node_id()?);
    let ty = follow(syntax.nodes.get(&syntax.source, variable)?, "type");
    let derived = std::iter::successors(ty, |&ty| follow(ty, "baseType").filter(|_| ty.kind() == b"DIDerivedType"));
    derived.take(MOST_DERIVED_TYPES).find_map(|ty| ty.field("size")?.number().ok().filter(|&size| size > 0))
}
