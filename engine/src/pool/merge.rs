//! Taking what one fork interned into another pool.

use super::notes::InlinedAt;
use super::{Const, ConstKind, Location, Meaning, Note, Notes, Payload, PayloadData, Pool, Symbol, Type, TypeKind};
use crate::{Id, Value};
use std::hint::select_unpredictable;
use std::sync::Arc;

/// The new ids of a table's local entries. Frozen ones keep theirs.
#[derive(Clone, Debug)]
struct Moved<I> {
    first: usize,
    to: Vec<I>,
    is_identity: bool,
}

impl<I: Id> Moved<I> {
    fn starting_at(first: usize) -> Self {
        Self { first, to: Vec::new(), is_identity: true }
    }

    fn push(&mut self, id: I) {
        self.is_identity &= id.index() == self.first + self.to.len();
        self.to.push(id);
    }

    /// Frozen and local ids follow no pattern that a processor could predict, so this does not branch on them.
    #[inline]
    fn get(&self, id: I) -> I {
        let Some(last) = self.to.len().checked_sub(1).filter(|_| !self.is_identity) else { return id };
        let at = id.index().wrapping_sub(self.first);
        select_unpredictable(at <= last, self.to[at.min(last)], id)
    }
}

/// How much of a fork was handed on already.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    symbols: usize,
    types: usize,
    payloads: usize,
    constants: usize,
    notes: usize,
    locations: usize,
}

/// A copy of what a fork interned between two marks, in the fork's ids.
#[derive(Debug)]
pub struct Additions {
    symbols: Vec<Box<[u8]>>,
    types: Vec<(TypeKind, Option<Symbol>)>,
    payloads: Vec<PayloadData>,
    constants: Vec<(Type, ConstKind)>,
    notes: Vec<Box<[Note]>>,
    locations: Vec<InlinedAt>,
}

/// Turns ids of a fork into ids of the pool that absorbed it.
#[derive(Clone, Debug)]
pub struct Renumbering {
    symbols: Moved<Symbol>,
    types: Moved<Type>,
    payloads: Moved<Payload>,
    constants: Moved<Const>,
    notes: Moved<Notes>,
    locations: Moved<Location>,
}

impl Renumbering {
    /// Whether no id that an instruction can hold changes.
    pub fn is_identity(&self) -> bool {
        self.symbols.is_identity && self.keeps_types() && self.keeps_constants() && self.keeps_details()
    }

    pub(crate) fn keeps_types(&self) -> bool {
        self.types.is_identity
    }

    pub(crate) fn keeps_constants(&self) -> bool {
        self.constants.is_identity
    }

    /// Whether payloads, notes and locations stay as they are.
    pub(crate) fn keeps_details(&self) -> bool {
        self.payloads.is_identity && self.notes.is_identity && self.locations.is_identity
    }

    #[inline]
    pub fn symbol(&self, symbol: Symbol) -> Symbol {
        self.symbols.get(symbol)
    }

    #[inline]
    pub fn ty(&self, ty: Type) -> Type {
        self.types.get(ty)
    }

    #[inline]
    pub fn payload(&self, payload: Payload) -> Payload {
        self.payloads.get(payload)
    }

    #[inline]
    pub fn constant(&self, constant: Const) -> Const {
        self.constants.get(constant)
    }

    #[inline]
    pub fn value(&self, value: Value) -> Value {
        // An instruction is looked up as a constant too, since that is cheaper than a branch.
        let as_constant = self.constant(Const::new(value.to_bits() as usize % (1 << 31) - 1));
        select_unpredictable(value.is_const(), as_constant.into(), value)
    }

    #[inline]
    pub fn notes(&self, notes: Notes) -> Notes {
        self.notes.get(notes)
    }

    #[inline]
    pub fn location(&self, location: Location) -> Location {
        self.locations.get(location)
    }

    fn type_kind(&self, mut kind: TypeKind) -> TypeKind {
        let renumber = |ty: &mut Type| *ty = self.ty(*ty);
        match &mut kind {
            TypeKind::Void | TypeKind::Int { .. } | TypeKind::Float(_) => {}
            TypeKind::Pointer { pointee, .. } => pointee.iter_mut().for_each(renumber),
            TypeKind::Vector { element: part, .. }
            | TypeKind::Array { element: part, .. }
            | TypeKind::Matrix { column: part, .. } => renumber(part),
            TypeKind::Struct { fields, .. } => fields.iter_mut().for_each(renumber),
            TypeKind::Function { result, parameters, .. } => parameters.iter_mut().chain([result]).for_each(renumber),
            TypeKind::Opaque { syntax, .. } => *syntax = self.symbol(*syntax),
        }
        kind
    }

    fn payload_data(&self, mut data: PayloadData) -> PayloadData {
        data.syntax = self.symbol(data.syntax);
        data.ty = data.ty.map(|ty| self.ty(ty));
        for facts in data.arguments.iter_mut().chain([&mut data.result]) {
            facts.by_value = facts.by_value.map(|ty| self.ty(ty));
        }
        data
    }

    fn const_kind(&self, mut kind: ConstKind) -> ConstKind {
        kind.children_mut().iter_mut().for_each(|child| *child = self.constant(*child));
        if let ConstKind::Expression { payload, .. } = &mut kind {
            *payload = self.payload(*payload);
        }
        kind
    }

    fn note(&self, note: Note) -> Note {
        let meaning = match note.meaning {
            Meaning::Range { low, high } => Meaning::Range { low: self.constant(low), high: self.constant(high) },
            other => other,
        };
        Note { syntax: self.symbol(note.syntax), meaning }
    }
}

impl Pool {
    /// Interns here all that `fork` added. Both must continue the same frozen part, so freeze only after the last.
    pub fn absorb(&mut self, fork: &Pool) -> Renumbering {
        debug_assert!(Arc::ptr_eq(&self.frozen, &fork.frozen), "the pool changed after it was forked");
        let mut moved = self.empty_renumbering();
        self.absorb_additions(fork.additions_since(&mut Mark::default()), &mut moved);
        moved
    }

    /// For a fork of this pool of which nothing was absorbed yet.
    pub fn empty_renumbering(&self) -> Renumbering {
        let frozen = &self.frozen.tables;
        Renumbering {
            symbols: Moved::starting_at(frozen.symbols.values.len()),
            types: Moved::starting_at(frozen.types.values.len()),
            payloads: Moved::starting_at(frozen.payloads.values.len()),
            constants: Moved::starting_at(frozen.constants.values.len()),
            notes: Moved::starting_at(frozen.notes.values.len()),
            locations: Moved::starting_at(Location::FIRST_INLINED + frozen.locations.values.len()),
        }
    }

    /// Moves the mark to the end. They are copies, so that the fork stays in use while another thread absorbs them.
    pub fn additions_since(&self, mark: &mut Mark) -> Additions {
        fn since<'a, T>(values: &'a [T], mark: &mut usize) -> &'a [T] {
            &values[std::mem::replace(mark, values.len())..]
        }
        let local = &self.local;
        Additions {
            symbols: since(&local.symbols.values, &mut mark.symbols).to_vec(),
            types: since(&local.types.values, &mut mark.types).iter().map(|ty| (ty.kind.clone(), ty.name)).collect(),
            payloads: since(&local.payloads.values, &mut mark.payloads).to_vec(),
            constants: since(&local.constants.values, &mut mark.constants).to_vec(),
            notes: since(&local.notes.values, &mut mark.notes).to_vec(),
            locations: since(&local.locations.values, &mut mark.locations).to_vec(),
        }
    }

    /// Interns a fork's next additions, and extends its renumbering by them.
    pub fn absorb_additions(&mut self, added: Additions, moved: &mut Renumbering) {
        // Each table refers only to those before it and to its own earlier entries.
        for bytes in added.symbols {
            moved.symbols.push(Symbol::new(self.local.symbols.intern(&self.frozen.tables.symbols, bytes)));
        }
        for (kind, name) in added.types {
            let kind = moved.type_kind(kind);
            moved.types.push(match name {
                Some(name) => self.intern_named_type(moved.symbol(name), kind),
                None => self.intern_type(kind),
            });
        }
        for data in added.payloads {
            moved.payloads.push(self.intern_payload(moved.payload_data(data)));
        }
        for (ty, kind) in added.constants {
            moved.constants.push(self.intern_const(moved.ty(ty), moved.const_kind(kind)));
        }
        for mut notes in added.notes {
            notes.iter_mut().for_each(|note| *note = moved.note(*note));
            moved.notes.push(Notes::new(self.local.notes.intern(&self.frozen.tables.notes, notes)));
        }
        for InlinedAt { location, call, copy } in added.locations {
            moved.locations.push(self.inlined_location(moved.location(location), moved.location(call), copy));
        }
    }
}
