//! Splitting where memory is bytes.
//!
//! A copy into or out of a piece that is a value becomes a load and a store. That gives the variable at the copy's
//! other end typed accesses, so it is looked at again, and a chain of copies is split from whichever end has types.

use super::bits::Converter;
use super::editor::{Editor, derives_address};
use super::pieces::{self, Piece};
use super::slices::{Kind, Slice, Slices};
use kernmill_engine::{
    ArrayLength, CastOp, Flags, Function, IdSet, Inst, InstData, Op, Type, TypeKind, Value, Worklist,
};
use smallvec::SmallVec;
use std::num::NonZeroU64;
use std::ops::Range;

pub(super) fn split_all(editor: &mut Editor) {
    let mut splitter =
        Splitter { editor, pending: Worklist::default(), only_copied: Worklist::default(), refused: IdSet::default() };
    splitter.pending.extend(splitter.editor.variables.iter().copied().rev());
    // What is only copied waits until no neighbour can tell it a type.
    while let Some((variable, is_last_chance)) = splitter.next() {
        splitter.visit(variable, is_last_chance);
    }
}

struct Splitter<'a, 'b> {
    editor: &'a mut Editor<'b>,
    pending: Worklist<Inst>,
    only_copied: Worklist<Inst>,
    /// Variables with a use that no rewriting here can remove.
    refused: IdSet<Inst>,
}

/// A piece with its variable.
struct Part {
    piece: Piece,
    variable: Inst,
}

/// The alignment that is left of `alignment` at the offset.
fn aligned(alignment: u64, offset: u64) -> u64 {
    1 << (alignment | offset).trailing_zeros()
}

impl Splitter<'_, '_> {
    fn next(&mut self) -> Option<(Inst, bool)> {
        self.pending.pop().map(|variable| (variable, false)).or_else(|| Some((self.only_copied.pop()?, true)))
    }

    fn visit(&mut self, variable: Inst, is_last_chance: bool) {
        if self.editor.function.is_removed(variable) || self.refused.contains(variable) || self.editor.is_lent(variable)
        {
            return;
        }
        let Some(slices) = self.slices_of(variable).filter(|slices| self.editor.budget.spend(slices.all.len() / 4))
        else {
            self.refused.insert(variable);
            return;
        };
        if is_plain_scalar(self.editor.function, variable, &slices) {
            return;
        }
        let mut pieces = pieces::cut(&mut self.editor.function.pool, &slices);
        if let [Piece { bytes, ty: ty @ None }] = &mut pieces[..] {
            let size = bytes.end - bytes.start;
            let is_small = size.is_power_of_two() && size <= 8;
            let is_only_copied = slices.all.iter().all(|slice| slice.ty().is_none());
            if is_small && is_only_copied && is_last_chance {
                *ty = Some(self.editor.function.pool.int_type(size as u32 * 8));
            } else if size == slices.size {
                return self.only_copied.extend((is_small && is_only_copied).then_some(variable));
            }
        }
        let cost: usize = slices.all.iter().map(|slice| overlapping(&pieces, |piece| piece, slice).len() * 2).sum();
        if self.editor.budget.spend(cost) {
            self.split(variable, &slices, pieces);
        }
    }

    /// With loads and stores of small aggregates first turned into those of their scalars.
    fn slices_of(&mut self, variable: Inst) -> Option<Slices> {
        let slices = Slices::of(self.editor, variable)?;
        let before = self.editor.function.revision();
        for slice in &slices.all {
            if let Some(leaves) = slice.ty().and_then(|ty| leaves_of(self.editor, ty)) {
                self.expand(slice.inst, &leaves);
            }
        }
        if self.editor.function.revision() == before { Some(slices) } else { Slices::of(self.editor, variable) }
    }

    fn expand(&mut self, access: Inst, leaves: &[Leaf]) {
        let old = self.editor.function.data(access);
        let (address, alignment) = (self.editor.function.operand(access, 0), old.flags.alignment().unwrap_or(1));
        let mut whole = match old.op {
            Op::Store => self.editor.function.operand(access, 1),
            _ => self.editor.function.pool.poison(old.ty).into(),
        };
        for leaf in leaves {
            let (address, alignment) = (self.offset(access, address, leaf.offset), aligned(alignment, leaf.offset));
            let path = |first: &[Value]| -> SmallVec<[Value; 6]> { first.iter().chain(&leaf.path).copied().collect() };
            if old.op == Op::Store {
                let value = self.editor.compute(access, Op::Extract, leaf.ty, &path(&[whole]));
                self.store(access, address, value, alignment);
            } else {
                let value = self.load(access, address, leaf.ty, alignment);
                whole = self.editor.compute(access, Op::Insert, old.ty, &path(&[whole, value]));
            }
        }
        if old.op == Op::Load {
            self.editor.function.replace_uses(access, whole);
        }
        self.editor.function.remove(access);
    }

    fn split(&mut self, whole: Inst, slices: &Slices, pieces: Vec<Piece>) {
        let parts: Vec<Part> =
            pieces.into_iter().map(|piece| self.add_part(whole, piece, &slices.declarations)).collect();
        for slice in &slices.all {
            self.rewrite(slice, overlapping(&parts, |part| &part.piece, slice));
        }
        slices.scaffolding.iter().rev().for_each(|&inst| self.editor.function.remove(inst));
        self.editor.remove_whole(whole, !parts.is_empty());
        self.pending.extend(parts.iter().filter(|part| part.piece.ty.is_none()).map(|part| part.variable));
    }

    fn add_part(&mut self, whole: Inst, piece: Piece, declarations: &[Inst]) -> Part {
        let pool = &mut self.editor.function.pool;
        let (element, length) = (pool.int_type(8), ArrayLength::Fixed(piece.bytes.end - piece.bytes.start));
        let ty = piece.ty.unwrap_or_else(|| pool.intern_type(TypeKind::Array { element, length }));
        let variable = self.editor.add_part(whole, ty);
        let flags = self.editor.function.flags(whole);
        let alignment = aligned(flags.alignment().unwrap_or(1), piece.bytes.start);
        self.editor.function.set_flags(variable, flags.with_alignment(alignment));
        declarations.iter().for_each(|&record| self.editor.declare_part(record, variable, piece.bytes.clone(), None));
        Part { piece, variable }
    }

    fn rewrite(&mut self, slice: &Slice, parts: &[Part]) {
        let inst = slice.inst;
        if let (Some(_), [part @ Part { piece: Piece { ty: None, .. }, .. }]) = (slice.ty(), parts) {
            let flags = self.editor.function.flags(inst);
            let (address, alignment) = self.address_in(part, inst, 0, slice.start);
            self.editor.function.set_operand(inst, 0, address);
            self.editor.function.set_flags(inst, flags.with_alignment(alignment));
            return self.editor.note_uses(inst);
        }
        for part in parts {
            let bytes = slice.start.max(part.piece.bytes.start)..slice.end.min(part.piece.bytes.end);
            match part.piece.ty {
                Some(ty) => self.access_value(slice, part, ty, bytes),
                None => self.narrow_bulk_access(slice, part, bytes),
            }
        }
        self.editor.function.remove(inst);
    }

    /// Does to those bytes of a piece that is a value what the slice did.
    fn access_value(&mut self, slice: &Slice, part: &Part, ty: Type, bytes: Range<u64>) {
        let (at, offset, size) = (slice.inst, bytes.start - part.piece.bytes.start, bytes.end - bytes.start);
        let moved = if bytes == part.piece.bytes { ty } else { self.editor.function.pool.int_type(size as u32 * 8) };
        let load_piece =
            |to: &mut Converter| to.editor.insert(at, InstData::new(Op::Load, ty), &[part.variable.into()]).into();
        let read = |editor: &mut Editor, wanted| {
            let mut converter = Converter { editor, at };
            let whole = load_piece(&mut converter);
            converter.read(whole, offset, wanted)
        };
        let written = match slice.kind {
            Kind::Load(wanted) => {
                let value = read(self.editor, wanted);
                self.editor.function.replace_uses(at, value);
                return;
            }
            Kind::CopyOut => {
                let (value, (address, alignment)) = (read(self.editor, moved), self.other_end(slice, bytes.start));
                return self.store(at, address, value, alignment);
            }
            Kind::Store(_) => self.editor.function.operand(at, 1),
            Kind::Fill => {
                let byte = self.editor.function.operand(at, 1);
                Converter { editor: self.editor, at }.repeated(byte, size)
            }
            Kind::CopyIn => {
                let (address, alignment) = self.other_end(slice, bytes.start);
                self.load(at, address, moved, alignment)
            }
        };
        let value = Converter { editor: self.editor, at }.write(ty, offset, written, load_piece);
        self.editor.insert(at, InstData::new(Op::Store, Type::VOID), &[part.variable.into(), value]);
    }

    /// Repeats a copy or fill for those bytes of a piece that stays in memory.
    fn narrow_bulk_access(&mut self, slice: &Slice, part: &Part, bytes: Range<u64>) {
        let (inst, own) = (slice.inst, usize::from(slice.kind == Kind::CopyOut));
        let (mut operands, mut payload) =
            (self.editor.function.operand_list(inst), self.editor.function.payload_data(inst).clone());
        let mut ends = vec![(own, self.address_in(part, inst, own, bytes.start))];
        ends.extend((slice.kind != Kind::Fill).then(|| (1 - own, self.other_end(slice, bytes.start))));
        for (index, (address, alignment)) in ends {
            operands[index] = address;
            if let Some(facts) = payload.arguments.get_mut(index) {
                (facts.alignment, facts.dereferenceable) = (NonZeroU64::new(alignment), 0);
            }
        }
        let function = &mut *self.editor.function;
        let length_type = function.type_of(operands[2]);
        operands[2] = function.pool.int(length_type, (bytes.end - bytes.start) as i64).into();
        let data = InstData::new(function.op(inst), Type::VOID).with_payload(function.pool.intern_payload(payload));
        self.editor.insert(inst, data, &operands);
    }

    /// The address in a piece of a byte of the whole variable, as that operand of `user` needs it, and its alignment.
    fn address_in(&mut self, part: &Part, user: Inst, operand: usize, byte: u64) -> (Value, u64) {
        let (function, offset) = (&*self.editor.function, byte - part.piece.bytes.start);
        let wanted = function.type_of(function.operand(user, operand));
        let alignment = aligned(function.flags(part.variable).alignment().unwrap_or(1), offset);
        let mut address = self.offset(user, part.variable.into(), offset);
        if self.editor.function.type_of(address) != wanted {
            address = self.editor.compute(user, Op::Cast(CastOp::AddressSpace), wanted, &[address]);
        }
        (address, alignment)
    }

    /// Where a copy takes or puts a byte of this variable, and the alignment there.
    fn other_end(&mut self, slice: &Slice, byte: u64) -> (Value, u64) {
        // How far to look for the variable behind an address.
        const DEPTH: usize = 16;
        let (function, index) = (&*self.editor.function, usize::from(slice.kind == Kind::CopyIn));
        let (base, offset) = (function.operand(slice.inst, index), byte - slice.start);
        let alignment = function.payload_data(slice.inst).arguments.get(index).and_then(|facts| facts.alignment);
        let bases = std::iter::successors(base.as_inst(), |&inst| {
            derives_address(function.op(inst)).then(|| function.operand(inst, 0).as_inst()).flatten()
        });
        let is_variable = |&inst: &Inst| function.op(inst) == Op::Alloca && super::is_candidate(function, inst);
        self.pending.extend(bases.take(DEPTH).find(is_variable));
        (self.offset(slice.inst, base, offset), aligned(alignment.map_or(1, NonZeroU64::get), offset))
    }

    fn offset(&mut self, at: Inst, base: Value, bytes: u64) -> Value {
        if bytes == 0 {
            return base;
        }
        let ty = self.editor.function.type_of(base);
        let pool = &mut self.editor.function.pool;
        let index_bits = pool.target().layout.pointer(pool.address_space(ty).unwrap_or_default()).index_bits;
        let (byte, index_type) = (pool.int_type(8), pool.int_type(index_bits));
        let flags = Flags::IN_BOUNDS | Flags::NO_SIGNED_WRAP;
        let data = InstData::new(Op::Offset, ty).with_flags(flags).with_payload(pool.type_payload(byte));
        let index = pool.int(index_type, bytes as i64).into();
        self.editor.insert(at, data, &[base, index]).into()
    }

    fn load(&mut self, at: Inst, address: Value, ty: Type, alignment: u64) -> Value {
        let data = InstData::new(Op::Load, ty).with_flags(Flags::empty().with_alignment(alignment));
        self.editor.insert(at, data, &[address]).into()
    }

    fn store(&mut self, at: Inst, address: Value, value: Value, alignment: u64) {
        let data = InstData::new(Op::Store, Type::VOID).with_flags(Flags::empty().with_alignment(alignment));
        self.editor.insert(at, data, &[address, value]);
    }
}

/// Whether the variable is a number that is only loaded and stored whole. Such a one is left when promotion runs out of
/// budget, and splitting would only make it anew in each round.
fn is_plain_scalar(function: &Function, variable: Inst, slices: &Slices) -> bool {
    let (pool, ty) = (&function.pool, function.allocated_type(variable));
    (pool.int_width(ty).is_some() || pool.float_kind(ty).is_some())
        && slices.scaffolding.is_empty()
        && slices.all.iter().all(|slice| slice.ty() == Some(ty))
        && slices.all.iter().any(Slice::reads)
}

/// The items, sorted by their pieces, that the slice touches.
fn overlapping<'a, T>(items: &'a [T], piece_of: impl Fn(&T) -> &Piece, slice: &Slice) -> &'a [T] {
    let first = items.partition_point(|item| piece_of(item).bytes.end <= slice.start);
    &items[first..items.partition_point(|item| piece_of(item).bytes.start < slice.end)]
}

/// A scalar or vector inside an aggregate.
struct Leaf {
    ty: Type,
    offset: u64,
    path: SmallVec<[Value; 4]>,
}

/// `None` unless the type is an aggregate with few parts.
fn leaves_of(editor: &mut Editor, ty: Type) -> Option<Vec<Leaf>> {
    const MOST_PARTS: u64 = 64;
    let (mut leaves, mut parts) = (Vec::new(), 0);
    let mut pending = vec![Leaf { ty, offset: 0, path: SmallVec::new() }];
    while let Some(node) = pending.pop() {
        let pool = &editor.function.pool;
        if !pool.is_aggregate(node.ty) {
            leaves.push(node);
            continue;
        }
        let count = pool.part_count(node.ty).filter(|&count| count <= MOST_PARTS - parts)?;
        parts += count;
        for index in (0..count).rev() {
            let pool = &editor.function.pool;
            let (ty, offset) = (pool.part_type(node.ty, index)?, node.offset + pool.part_offset(node.ty, index)?);
            pending.push(Leaf { ty, offset, path: node.path.iter().copied().chain([editor.index(index)]).collect() });
        }
    }
    (parts > 0).then_some(leaves)
}
