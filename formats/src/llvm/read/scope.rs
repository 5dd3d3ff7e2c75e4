//! The values and blocks of one function, or of one piece of it.
//!
//! A use that comes before its definition, and every label, holds the id of a `Local` until `resolve` sweeps the draft.

use super::parser::Parser;
use crate::llvm::lexer::{Error, Lexer, Parsed};
use crate::llvm::names::Ident;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use kernmill_engine::{Block, Column, Draft, Id, Inst, Type, Value, entity};

entity! {
    pub struct LocalId = "local";
}

/// Instruction ids from here on stand for locals that were not defined yet.
const FIRST_PENDING: usize = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub struct Local {
    pub ident: Ident,
    /// `None` for a block.
    pub ty: Option<Type>,
    /// The index of its instruction or block within the piece, or `Local::UNDEFINED`.
    pub index: u32,
    /// Where it was first named.
    pub at: u32,
}

impl Local {
    pub const UNDEFINED: u32 = u32::MAX;
}

#[derive(Default)]
pub struct Scope {
    pub locals: Column<LocalId, Local>,
    /// The numbers from `first_number` on, as far as they are dense. Any others are looked up as names are.
    numbered: Vec<Option<LocalId>>,
    first_number: u32,
    dense_numbers: u32,
    named: HashTable<LocalId>,
    /// What the next value or block without a name gets. A piece does not know until it has seen a number.
    pub next_number: Option<u32>,
    /// The values and blocks without a name or a number that came before that, and the number that told it.
    pub uncounted: Vec<LocalId>,
    pub first_written_number: Option<u32>,
    /// The label of each block.
    pub blocks: Vec<LocalId>,
    has_pending_values: bool,
}

impl Scope {
    /// Makes ready for that many bytes and about that many statements, whose numbers start near `first_number`.
    pub fn reset(&mut self, bytes: usize, statements: usize, first_number: u32, is_start: bool) {
        self.locals.values_mut().clear();
        self.numbered.clear();
        self.named.clear();
        self.locals.values_mut().reserve(statements);
        self.named.reserve(statements, |_| unreachable!("the table is empty"));
        self.uncounted.clear();
        self.blocks.clear();
        (self.first_number, self.dense_numbers) = (first_number, bytes as u32 / 8 + 256);
        (self.next_number, self.first_written_number) = (is_start.then_some(0), None);
        self.has_pending_values = false;
    }

    /// Finds the local, or adds it as undefined.
    #[inline(always)]
    fn find(&mut self, text: &[u8], ident: Ident, ty: Option<Type>, at: usize) -> LocalId {
        let (locals, new) = (&mut self.locals, Local { ident, ty, index: Local::UNDEFINED, at: at as u32 });
        let offset = ident.number().map(|number| number.wrapping_sub(self.first_number));
        if let Some(offset) = offset.filter(|&offset| offset < self.dense_numbers).map(|offset| offset as usize) {
            if offset >= self.numbered.len() {
                self.numbered.resize(offset + 64, None);
            }
            return *self.numbered[offset].get_or_insert_with(|| locals.push(new));
        }
        match self.named.entry(ident.hash(), |&id| locals[id].ident.is(ident, text), |&id| locals[id].ident.hash()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => *place.insert(locals.push(new)).get(),
        }
    }

    /// Completes the draft of a whole function.
    pub fn resolve_whole(&self, text: &[u8], draft: &mut Draft) -> Parsed<()> {
        if let Some(local) = self.locals.values().iter().find(|local| local.index == Local::UNDEFINED) {
            let lexer = Lexer::new(text, local.at as usize);
            return Err(lexer.error(format!("{} is not defined", lexer.next_token_quoted())));
        }
        let index_of = |local| self.locals[local].index as usize;
        resolve_labels(draft, index_of);
        if self.has_pending_values {
            resolve_operands(draft, 0, index_of);
        }
        Ok(())
    }
}

pub fn resolve_labels(draft: &mut Draft, index_of: impl Fn(LocalId) -> usize) {
    draft.labels_mut().iter_mut().for_each(|label| *label = Block::new(index_of(LocalId::new(label.index()))));
}

/// For a draft whose first instruction is the function's `first`.
pub fn resolve_operands(draft: &mut Draft, first: usize, index_of: impl Fn(LocalId) -> usize) {
    for operand in draft.operands_mut() {
        if let Some(index) = operand.as_inst().map(Inst::index) {
            let pending = index.checked_sub(FIRST_PENDING).map(LocalId::new);
            *operand = Inst::new(pending.map_or(first + index, &index_of)).into();
        }
    }
}

impl Parser<'_> {
    #[inline(always)]
    pub fn local_ident(&mut self) -> Parsed<Ident> {
        if self.lexer.peek() == b'%' { self.lexer.ident() } else { Err(self.lexer.expected("a local name")) }
    }

    #[inline(always)]
    fn checked_local(&mut self, ident: Ident, ty: Option<Type>, at: usize) -> Parsed<LocalId> {
        let id = self.scope.find(self.text, ident, ty, at);
        if self.scope.locals[id].ty == ty { Ok(id) } else { Err(self.type_conflict(id, ty, at)) }
    }

    #[cold]
    fn type_conflict(&self, id: LocalId, here: Option<Type>, at: usize) -> Error {
        let local = self.scope.locals[id];
        let name = crate::llvm::lexer::quoted(&[b"%", &*local.ident.bytes(self.text)].concat());
        let spell =
            |ty: Option<Type>| ty.map_or("`label`".into(), |ty| crate::llvm::write::quoted_type(&self.pool, ty));
        let earlier = if local.index == Local::UNDEFINED { "was used" } else { "is defined" };
        Error::new(at, format!("{name} has type {} here, but {earlier} with type {}", spell(here), spell(local.ty)))
    }

    /// Takes an operand of that type.
    #[inline]
    pub fn value(&mut self, ty: Type) -> Parsed<Value> {
        if self.lexer.peek() != b'%' {
            return self.constant(ty).map(Value::from);
        }
        let at = self.lexer.at;
        let ident = self.lexer.ident()?;
        self.local_value(ident, ty, at)
    }

    #[inline(always)]
    pub fn local_value(&mut self, ident: Ident, ty: Type, at: usize) -> Parsed<Value> {
        let id = self.checked_local(ident, Some(ty), at)?;
        let index = self.scope.locals[id].index;
        if index == Local::UNDEFINED {
            self.scope.has_pending_values = true;
            return Ok(Inst::new(FIRST_PENDING + id.index()).into());
        }
        Ok(Inst::at(index).into())
    }

    /// Takes the name of a block, and adds it to the current instruction's labels.
    pub fn bare_label(&mut self) -> Parsed<()> {
        let at = self.lexer.at;
        let ident = self.local_ident()?;
        let id = self.checked_local(ident, None, at)?;
        self.labels.push(Block::new(id.index()));
        Ok(())
    }

    #[inline]
    pub fn label(&mut self) -> Parsed<()> {
        self.lexer.expect("label")?;
        self.bare_label()
    }

    /// Defines the value with that index, or the block if there is no type. Without a name it takes the next number.
    #[inline]
    pub fn define(&mut self, ident: Option<Ident>, ty: Option<Type>, index: usize, at: usize) -> Parsed<LocalId> {
        let scope = &mut self.scope;
        let Some(ident) = ident.or(scope.next_number.map(Ident::numbered)) else {
            let id = scope.locals.push(Local { ident: Ident::numbered(0), ty, index: index as u32, at: at as u32 });
            scope.uncounted.push(id);
            return Ok(id);
        };
        if let Some(number) = ident.number() {
            match scope.next_number {
                Some(next) if number < next => {
                    return Err(Error::new(at, format!("this number must be {next} or more")));
                }
                Some(_) => {}
                None => scope.first_written_number = Some(number),
            }
            scope.next_number = Some(number.saturating_add(1));
        }
        let id = self.scope.find(self.text, ident, ty, at);
        let local = &mut self.scope.locals[id];
        if local.index != Local::UNDEFINED {
            return Err(Error::new(at, "this name is already defined in the function"));
        }
        if local.ty != ty {
            return Err(self.type_conflict(id, ty, at));
        }
        local.index = index as u32;
        Ok(id)
    }
}
