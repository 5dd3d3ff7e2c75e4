//! Addresses, and the statements that work on memory as a whole.

use super::Generator;
use crate::builder::{Address, WORD};
use crate::interpreter::BUFFER_WORDS;
use kernmill_engine::{BinaryOp, CastOp, Intrinsic, Type, TypeKind, Value};

/// Most accesses go to the first few words of the buffer, so that they often meet.
const BUSY_WORDS: usize = 8;

/// A variable, and the indices that lead to one of its parts.
struct Path(Address, Vec<usize>);

impl Generator {
    pub fn part_count(&self, ty: Type) -> usize {
        self.b.pool.part_count(ty).unwrap_or(0) as usize
    }

    pub fn part_type(&self, ty: Type, index: usize) -> Type {
        self.b.pool.part_type(ty, index as u64).expect("the type has that part")
    }

    pub fn buffer_place(&mut self, depth: u32) -> Address {
        if depth == 0 || !self.b.one_in(3) {
            let index = self.b.below(BUSY_WORDS);
            return self.b.slot_at(index);
        }
        let count = self.b.pick(&[4, BUSY_WORDS, BUFFER_WORDS as usize / 2]);
        let mut index = self.index_below(count, depth - 1);
        if self.b.one_in(2) {
            let shift = self.b.rng.i64(0..3);
            index = self.b.binary_with(BinaryOp::Add, index, shift);
        }
        self.b.slot(index)
    }

    pub fn buffer_word(&mut self, depth: u32) -> Value {
        let place = self.buffer_place(depth);
        self.b.load(place)
    }

    pub fn index_below(&mut self, count: usize, depth: u32) -> Value {
        let any = self.word(depth);
        let index = match count.is_power_of_two() {
            true => self.b.binary_with(BinaryOp::And, any, count as i64 - 1),
            false => self.b.binary_with(BinaryOp::URem, any, count as i64),
        };
        if !self.b.is_llvm() || self.b.one_in(2) {
            return index;
        }
        let long = self.b.pool.int_type(64);
        self.b.cast(CastOp::ZExt, long, index)
    }

    /// Descends into a variable at random until the type is wanted.
    fn path(&mut self, variable: Address, is_wanted: impl Fn(Type, usize) -> bool) -> Option<Path> {
        let (mut ty, mut indices) = (variable.ty, Vec::new());
        while !is_wanted(ty, self.part_count(ty)) {
            let count = Some(self.part_count(ty)).filter(|&count| count > 0)?;
            let index = self.b.below(count);
            ty = self.part_type(ty, index);
            indices.push(index);
        }
        Some(Path(variable, indices))
    }

    /// Makes some indices dynamic, and takes the steps one by one or together.
    fn follow(&mut self, Path(mut place, path): Path, depth: u32) -> Address {
        let (mut ty, mut indices) = (place.ty, Vec::new());
        for (position, &index) in path.iter().enumerate() {
            let is_struct = matches!(self.b.pool.type_kind(ty), TypeKind::Struct { .. });
            let is_dynamic = depth > 0 && !is_struct && self.b.one_in(5);
            indices.push(if is_dynamic {
                self.index_below(self.part_count(ty), depth - 1)
            } else {
                self.b.word(index)
            });
            ty = self.part_type(ty, index);
            if position + 1 == path.len() || self.b.one_in(2) {
                place = self.b.part(place, &std::mem::take(&mut indices));
            }
        }
        place
    }

    fn readable_variable(&mut self) -> Address {
        let is_fixed = self.scope.reads_only_fixed || self.scope.variables.is_empty() || self.b.one_in(4);
        self.b.pick(if is_fixed { &self.scope.fixed } else { &self.scope.variables })
    }

    fn scalar_in(&mut self, variable: Address, depth: u32) -> Address {
        let path = self.path(variable, |_, parts| parts == 0).expect("every type ends in scalars");
        self.follow(path, depth)
    }

    pub fn readable_scalar(&mut self, depth: u32) -> Address {
        let variable = self.readable_variable();
        self.scalar_in(variable, depth)
    }

    pub fn readable_of(&mut self, wanted: Type, depth: u32) -> Option<Address> {
        let path = (0..6).find_map(|_| {
            let variable = self.readable_variable();
            self.path(variable, |ty, _| ty == wanted)
        })?;
        Some(self.follow(path, depth))
    }

    pub fn writable_of(&mut self, wanted: Type) -> Option<Address> {
        let path = (0..6).find_map(|_| {
            let variable = self.b.pick(&self.scope.variables);
            self.path(variable, |ty, _| ty == wanted)
        })?;
        Some(self.follow(path, 1))
    }

    pub fn writable_word(&mut self) -> Address {
        self.writable_of(WORD).unwrap_or_else(|| self.buffer_place(1))
    }

    /// A whole variable or a scalar in one.
    pub fn writable(&mut self) -> Address {
        let variable = self.b.pick(&self.scope.variables);
        if self.b.one_in(3) { variable } else { self.scalar_in(variable, 1) }
    }

    pub fn initialize(&mut self, variable: Address) {
        match self.b.below(4) {
            0 if self.b.is_llvm() && self.part_count(variable.ty) > 0 => {
                self.fill(variable.pointer, 0, self.size(variable))
            }
            1 if self.part_count(variable.ty) > 0 => {
                for index in 0..self.part_count(variable.ty) {
                    let part = self.b.part_at(variable, index);
                    self.initialize(part);
                }
            }
            choice => {
                let value = if choice == 2 { self.constant(variable.ty).into() } else { self.value(variable.ty, 1) };
                self.b.store(variable, value);
            }
        }
    }

    /// Sends a variable to the buffer: mostly all of it, but at times one scalar, which leaves the others dead.
    pub fn publish(&mut self, variable: Address) {
        let mut pending = vec![if self.b.one_in(5) { self.scalar_in(variable, 1) } else { variable }];
        let mut digest = None;
        while let Some(place) = pending.pop() {
            pending.extend((0..self.part_count(place.ty)).map(|index| self.b.part_at(place, index)));
            if self.part_count(place.ty) == 0 {
                let value = self.b.load(place);
                let word = self.word_from(value);
                let scaled = digest.map(|digest| self.b.binary_with(BinaryOp::Mul, digest, 33));
                digest = Some(scaled.map_or(word, |scaled| self.b.binary(BinaryOp::Add, scaled, word)));
            }
        }
        digest.into_iter().for_each(|digest| self.b.output(digest));
    }

    fn size(&self, place: Address) -> usize {
        self.b.pool.layout(place.ty).map_or(0, |layout| layout.size() as usize)
    }

    fn fill(&mut self, to: Value, byte: i64, bytes: usize) {
        let ty = self.b.pool.int_type(8);
        let operands = [to, self.b.int(ty, byte), self.b.byte_count(bytes as u64)];
        self.b.intrinsic(Intrinsic::MemSet, Type::VOID, &operands);
    }

    /// Two places of one type are the same or apart, and a copy allows both.
    pub fn copy_statement(&mut self) {
        let to = self.b.pick(&self.scope.variables);
        match self.readable_of(to.ty, 1) {
            Some(from) if from != to => self.b.copy(to, from),
            _ => self.initialize(to),
        }
    }

    /// A run of bytes without padding, in a variable or in the buffer, with its length.
    fn byte_run(&mut self) -> (Value, usize) {
        let variable = self.b.pick(&self.scope.variables);
        let is_plain = |ty| self.b.pool.int_width(ty).is_some();
        let place = match *self.b.pool.type_kind(variable.ty) {
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } if is_plain(element) => variable,
            _ if is_plain(variable.ty) => variable,
            _ => return (self.buffer_place(0).pointer, 16),
        };
        (place.pointer, self.size(place))
    }

    fn within(&mut self, (start, length): (Value, usize), bytes: usize) -> Value {
        let offset = self.b.below(length - bytes + 1);
        let offset = if self.b.one_in(3) { offset } else { offset / 4 * 4 };
        let (ty, offset) = (self.b.pool.int_type(8), self.b.byte_count(offset as u64));
        self.b.offset(Address { pointer: start, ty }, &[offset])
    }

    /// Treats memory as bytes, which only LLVM IR can.
    pub fn byte_statement(&mut self) {
        let (run, other) = (self.byte_run(), self.byte_run());
        let bytes = self.b.pick(&[1, 2, 4, 4, 8]).min(1 << run.1.ilog2());
        let place = Address { pointer: self.within(run, bytes), ty: self.b.pool.int_type(bytes as u32 * 8) };
        match self.b.below(4) {
            0 => {
                let value = self.b.load_with(place, self.b.aligned(1));
                let word = self.word_from(value);
                self.b.output(word);
            }
            1 => {
                let value = self.value(place.ty, 1);
                self.b.store_with(place, value, self.b.aligned(1));
            }
            2 => {
                let (bytes, byte) = (1 + self.b.below(run.1), self.b.pick(&[0, 0, 1, 0xab]));
                let to = self.within(run, bytes);
                self.fill(to, byte, bytes);
            }
            _ => {
                let bytes = 1 + self.b.below(run.1.min(other.1));
                let operands = [self.within(run, bytes), self.within(other, bytes), self.b.byte_count(bytes as u64)];
                let are_apart = run.0 != other.0 && [run.0, other.0].iter().any(|&start| self.b.is_local(start));
                let kind = if are_apart { Intrinsic::MemCopy } else { Intrinsic::MemMove };
                self.b.intrinsic(kind, Type::VOID, &operands);
            }
        }
    }

    /// A block with a variable of its own.
    pub fn scoped_statement(&mut self, depth: u32) {
        let Some(variable) = self.scope.spare.take() else { return self.copy_statement() };
        let mark = |generator: &mut Self, marker| {
            if generator.b.is_llvm() {
                generator.b.intrinsic(marker, Type::VOID, &[variable.pointer]);
            }
        };
        mark(self, Intrinsic::LifetimeStart);
        self.initialize(variable);
        self.scope.variables.push(variable);
        self.block(depth);
        if self.b.is_open() {
            self.publish(variable);
            mark(self, Intrinsic::LifetimeEnd);
        }
        self.scope.spare = self.scope.variables.pop();
    }
}
