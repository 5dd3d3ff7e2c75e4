//! Taking what one fork interned into another pool.

use super::notes::InlinedAt;
use super::{Const, ConstKind, Location, Meaning, Note, Notes, Payload, PayloadData, Pool, Symbol, Type, TypeKind};
use crate::{Id, Value};
use std::sync::Arc;

/// The new ids of a table's local entries. Frozen ones keep theirs.
#[derive(Clone, Debug)]
struct Moved<I> {
    first: usize,
    to: Vec<I>,
}

impl<I: Id> Moved<I> {
    fn starting_at(first: usize) -> Self {
        Self { first, to: Vec::new() }
    }

    #[inline]
    fn get(&self, id: I) -> I {
        self.to.get(id.index().wrapping_sub(self.first)).copied().unwrap_or(id)
    }

    fn is_identity(&self) -> bool {
        self.to.iter().enumerate().all(|(at, id)| id.index() == self.first + at)
    }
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
        let simple = self.notes.is_identity() && self.locations.is_identity() && self.symbols.is_identity();
        simple && self.types.is_identity() && self.payloads.is_identity() && self.constants.is_identity()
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
        value.as_const().map_or(value, |constant| self.constant(constant).into())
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
        let (frozen, local) = (&fork.frozen.tables, &fork.local);
        let mut moved = Renumbering {
            symbols: Moved::starting_at(frozen.symbols.values.len()),
            types: Moved::starting_at(frozen.types.values.len()),
            payloads: Moved::starting_at(frozen.payloads.values.len()),
            constants: Moved::starting_at(frozen.constants.values.len()),
            notes: Moved::starting_at(frozen.notes.values.len()),
            locations: Moved::starting_at(Location::FIRST_INLINED + frozen.locations.values.len()),
        };
        // Each table refers only to those before it and to its own earlier entries.
        moved.symbols.to.extend(local.symbols.values.iter().map(|bytes| self.intern_symbol(bytes)));
        for data in &local.types.values {
            let kind = moved.type_kind(data.kind.clone());
            moved.types.to.push(match data.name {
                Some(name) => self.intern_named_type(moved.symbol(name), kind),
                None => self.intern_type(kind),
            });
        }
        for data in &local.payloads.values {
            moved.payloads.to.push(self.intern_payload(moved.payload_data(data.clone())));
        }
        for (ty, kind) in &local.constants.values {
            moved.constants.to.push(self.intern_const(moved.ty(*ty), moved.const_kind(kind.clone())));
        }
        for notes in &local.notes.values {
            let notes: smallvec::SmallVec<[Note; 4]> = notes.iter().map(|&note| moved.note(note)).collect();
            moved.notes.to.push(self.intern_notes(&notes));
        }
        for &InlinedAt { location, call, copy } in &local.locations.values {
            moved.locations.to.push(self.inlined_location(moved.location(location), moved.location(call), copy));
        }
        moved
    }
}
