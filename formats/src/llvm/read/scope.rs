//! The values and blocks of one function, or of one piece of it.
//!
//! A use that comes before its definition holds a pending index, which `Draft::resolve` replaces when all is read.

use super::parser::Parser;
use crate::llvm::lexer::{Error, Lexer, Parsed};
use crate::llvm::names::Ident;
use kernmill_engine::{Block, Draft, Inst, Type, Value};

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local {
    /// `None` for a block.
    pub ty: Option<Type>,
    /// Of its instruction or block within the piece, or `Draft::FIRST_PENDING` and its place in `Scope::pending`.
    pub index: u32,
}

impl Local {
    pub const UNKNOWN: Self = Self { ty: None, index: u32::MAX };

    fn is_defined(self) -> bool {
        self.index < Draft::FIRST_PENDING
    }
}

/// A local that was used before it was defined, as at its first use.
#[derive(Clone, Copy, Debug)]
pub struct Pending {
    pub ident: Ident,
    pub ty: Option<Type>,
    at: u32,
    /// That of its definition, once there is one.
    pub index: Option<u32>,
}

#[derive(Default)]
pub struct Scope {
    /// The numbers from `first_number` on, as far as they are dense. Any others are looked up as names are.
    numbered: Vec<Local>,
    first_number: u32,
    dense_numbers: u32,
    /// An open table that is at most half full, and its places that are taken. A lookup is one load, as a rule.
    named: Vec<(Ident, Local)>,
    taken: Vec<u32>,
    likely_names: usize,
    pub pending: Vec<Pending>,
    has_pending_values: bool,
    /// What the next value or block without a name gets. A piece does not know until it has seen a number.
    pub next_number: Option<u32>,
    /// The values and blocks without a name or a number that came before that, and the number that told it.
    pub uncounted: Vec<Local>,
    pub first_written_number: Option<u32>,
}

impl Scope {
    /// Makes ready for that many bytes and about that many statements, whose numbers start near `first_number`.
    pub fn reset(&mut self, bytes: usize, statements: usize, first_number: u32, is_start: bool) {
        self.numbered.clear();
        self.named.clear();
        self.taken.clear();
        self.pending.clear();
        self.uncounted.clear();
        (self.first_number, self.dense_numbers) = (first_number, bytes as u32 / 8 + 256);
        (self.next_number, self.first_written_number) = (is_start.then_some(0), None);
        (self.likely_names, self.has_pending_values) = (statements, false);
    }

    /// `Local::UNKNOWN` if it is new.
    #[inline(always)]
    pub fn get(&self, text: &[u8], ident: Ident) -> Local {
        let offset = ident.number().map(|number| number.wrapping_sub(self.first_number));
        if let Some(offset) = offset.filter(|&offset| offset < self.dense_numbers) {
            return self.numbered.get(offset as usize).copied().unwrap_or(Local::UNKNOWN);
        }
        let mut place = (ident.hash() >> 32) as usize;
        loop {
            place &= self.named.len().wrapping_sub(1);
            match self.named.get(place) {
                Some(&(known, local)) if known.is(ident, text) => return local,
                Some((known, _)) if !known.is_vacant() => place += 1,
                _ => return Local::UNKNOWN,
            }
        }
    }

    /// Where the local is kept, which holds `Local::UNKNOWN` if it is new.
    #[inline(always)]
    pub fn entry(&mut self, text: &[u8], ident: Ident) -> &mut Local {
        let offset = ident.number().map(|number| number.wrapping_sub(self.first_number));
        if let Some(offset) = offset.filter(|&offset| offset < self.dense_numbers).map(|offset| offset as usize) {
            if offset >= self.numbered.len() {
                self.numbered.resize((offset + 64).min(self.dense_numbers as usize), Local::UNKNOWN);
            }
            return &mut self.numbered[offset];
        }
        if self.taken.len() * 2 >= self.named.len() {
            self.grow(text);
        }
        self.named_entry(text, ident)
    }

    #[inline(always)]
    fn named_entry(&mut self, text: &[u8], ident: Ident) -> &mut Local {
        let mut place = (ident.hash() >> 32) as usize;
        loop {
            place &= self.named.len() - 1;
            let known = &mut self.named[place].0;
            if known.is_vacant() {
                *known = ident;
                self.taken.push(place as u32);
            } else if !known.is(ident, text) {
                place += 1;
                continue;
            }
            return &mut self.named[place].1;
        }
    }

    #[cold]
    fn grow(&mut self, text: &[u8]) {
        let known: Vec<_> = self.taken.drain(..).map(|place| self.named[place as usize]).collect();
        let size = (self.named.len() * 2).max(self.likely_names * 3 / 2 + 4).next_power_of_two();
        self.named.clear();
        self.named.resize(size, (Ident::VACANT, Local::UNKNOWN));
        known.into_iter().for_each(|(ident, local)| *self.named_entry(text, ident) = local);
    }

    /// All that is defined, but for `uncounted`.
    pub fn defined(&self) -> impl Iterator<Item = (Ident, Local)> {
        let number = |offset: usize| Ident::numbered(self.first_number.wrapping_add(offset as u32));
        let numbered = self.numbered.iter().enumerate().map(move |(offset, &local)| (number(offset), local));
        numbered.chain(self.taken.iter().map(|&place| self.named[place as usize])).filter(|it| it.1.is_defined())
    }

    /// Completes the draft of a whole function.
    pub fn resolve_whole(&self, text: &[u8], draft: &mut Draft) -> Parsed<()> {
        let mut indices = Vec::with_capacity(self.pending.len());
        for local in &self.pending {
            let Some(index) = local.index else {
                let lexer = Lexer::new(text, local.at as usize);
                return Err(lexer.error(format!("{} is not defined", lexer.next_token_quoted())));
            };
            indices.push(index);
        }
        draft.resolve(if self.has_pending_values { draft.next_operand() } else { 0 }, &indices);
        Ok(())
    }
}

impl Parser<'_> {
    #[inline(always)]
    pub fn local_ident(&mut self) -> Parsed<Ident> {
        if self.lexer.peek() == b'%' { self.lexer.ident() } else { Err(self.lexer.expected("a local name")) }
    }

    /// The index that a use of the local holds.
    #[inline(always)]
    pub fn use_local(&mut self, ident: Ident, ty: Option<Type>, at: usize) -> Parsed<u32> {
        let next_pending = Draft::FIRST_PENDING + self.scope.pending.len() as u32;
        let local = self.scope.entry(self.text, ident);
        if local.index == Local::UNKNOWN.index {
            *local = Local { ty, index: next_pending };
            self.scope.pending.push(Pending { ident, ty, at: at as u32, index: None });
            self.scope.has_pending_values |= ty.is_some();
            return Ok(next_pending);
        }
        let local = *local;
        if local.ty == ty { Ok(local.index) } else { Err(self.type_conflict(ident, local, ty, at)) }
    }

    /// As `use_local`, for one that is most likely new.
    #[inline(never)]
    pub fn use_new_local(&mut self, ident: Ident, ty: Option<Type>, at: usize) -> Parsed<u32> {
        self.use_local(ident, ty, at)
    }

    #[cold]
    fn type_conflict(&self, ident: Ident, local: Local, here: Option<Type>, at: usize) -> Error {
        let name = crate::llvm::lexer::quoted(&[b"%", &*ident.bytes(self.text)].concat());
        let spell =
            |ty: Option<Type>| ty.map_or("`label`".into(), |ty| crate::llvm::write::quoted_type(&self.pool, ty));
        let earlier = if local.is_defined() { "is defined" } else { "was used" };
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

    pub fn local_value(&mut self, ident: Ident, ty: Type, at: usize) -> Parsed<Value> {
        self.use_local(ident, Some(ty), at).map(|index| Inst::at(index).into())
    }

    /// Takes the name of a block, and adds it to the current instruction's labels.
    pub fn bare_label(&mut self) -> Parsed<()> {
        let at = self.lexer.at;
        let ident = self.local_ident()?;
        let index = self.use_local(ident, None, at)?;
        self.labels.push(Block::at(index));
        Ok(())
    }

    #[inline]
    pub fn label(&mut self) -> Parsed<()> {
        self.lexer.expect("label")?;
        self.bare_label()
    }

    /// Defines the value with that index, or the block if there is no type. Without a name it takes the next number.
    #[inline(always)]
    pub fn define(&mut self, ident: Option<Ident>, ty: Option<Type>, index: usize, at: usize) -> Parsed<()> {
        let (scope, defined) = (&mut self.scope, Local { ty, index: index as u32 });
        if let Some(number) = ident.and_then(Ident::number)
            && scope.next_number == Some(number)
            && let Some(place) = scope.numbered.get_mut(number.wrapping_sub(scope.first_number) as usize)
            && *place == Local::UNKNOWN
        {
            (*place, scope.next_number) = (defined, Some(number.saturating_add(1)));
            return Ok(());
        }
        let Some(ident) = ident.or_else(|| scope.next_number.map(Ident::numbered)) else {
            scope.uncounted.push(defined);
            return Ok(());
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
        let earlier = std::mem::replace(scope.entry(self.text, ident), defined);
        if earlier.index == Local::UNKNOWN.index {
            return Ok(());
        }
        if earlier.is_defined() {
            return Err(Error::new(at, "this name is already defined in the function"));
        }
        scope.pending[(earlier.index - Draft::FIRST_PENDING) as usize].index = Some(defined.index);
        if earlier.ty == ty { Ok(()) } else { Err(self.type_conflict(ident, earlier, ty, at)) }
    }
}
