//! Constants.

use super::printer::Printer;
use crate::llvm::keywords::{self, cast_keyword};
use crate::llvm::lexer::is_word_byte;
use crate::llvm::template::escape;
use kernmill_engine::{Const, ConstKind, Flags, FloatKind, Global, Int, Op, Type, TypeKind};
use smallvec::{SmallVec, smallvec};
use std::io::Write;

/// Older releases have no `splat`, so it is spelled out up to this many lanes unless the input used it.
const MOST_LANES_SPELLED_OUT: u64 = 1024;

enum Step {
    Bare(Const),
    Typed(Const),
    Type(Type),
    Text(&'static str),
}

type Steps = SmallVec<[Step; 8]>;

impl Printer<'_> {
    #[inline(always)]
    pub fn constant(&mut self, constant: Const) {
        if !self.repeat(self.spellings.constants.get(constant)) {
            self.new_constant(constant);
        }
    }

    #[inline(always)]
    pub fn typed_constant(&mut self, constant: Const) {
        if !self.repeat(self.spellings.typed_constants.get(constant)) {
            self.new_typed_constant(constant);
        }
    }

    #[inline(never)]
    fn new_typed_constant(&mut self, constant: Const) {
        let start = self.out.len();
        self.ty(self.pool.const_type(constant));
        self.byte(b' ');
        self.constant(constant);
        let span = self.remember(start);
        self.spellings.typed_constants.set(constant, span);
    }

    #[inline(never)]
    fn new_constant(&mut self, constant: Const) {
        let (start, mut steps): (_, Steps) = (self.out.len(), smallvec![Step::Bare(constant)]);
        while let Some(step) = steps.pop() {
            match step {
                Step::Bare(constant) => self.open_constant(constant, &mut steps),
                Step::Typed(constant) => {
                    self.ty(self.pool.const_type(constant));
                    self.byte(b' ');
                    self.open_constant(constant, &mut steps);
                }
                Step::Type(ty) => self.ty(ty),
                Step::Text(text) => self.put(text),
            }
        }
        let span = self.remember(start);
        self.spellings.constants.set(constant, span);
    }

    /// Prints what comes before the constant's first operand, and pushes the rest in reverse.
    fn open_constant(&mut self, constant: Const, steps: &mut Steps) {
        let (pool, ty) = (self.pool, self.pool.const_type(constant));
        match *pool.const_kind(constant) {
            ConstKind::Int(ref int) => self.int(int),
            ConstKind::Float(ref bits) => self.float(ty, bits),
            ConstKind::Zero => self.put(match *pool.type_kind(ty) {
                TypeKind::Pointer { .. } => "null",
                TypeKind::Opaque { syntax, .. } if pool.symbol(syntax) == b"token" => "none",
                _ => "zeroinitializer",
            }),
            ConstKind::Undef => self.put("undef"),
            ConstKind::Poison => self.put("poison"),
            ConstKind::Splat(element) => self.splat(ty, element, steps),
            ConstKind::Composite(ref parts) => {
                let (open, close) = match pool.type_kind(ty) {
                    TypeKind::Vector { .. } => ("<", ">"),
                    TypeKind::Struct { packed: false, .. } => ("{ ", " }"),
                    TypeKind::Struct { .. } => ("<{ ", " }>"),
                    _ => ("[", "]"),
                };
                push_list(steps, open, parts.iter().copied(), close);
            }
            ConstKind::Bytes(ref bytes) => {
                self.byte(b'c');
                self.string(bytes);
            }
            ConstKind::Global(global) => self.global(global),
            ConstKind::Table(_) => self.table_name(constant),
            ConstKind::Expression { op: Op::Offset, flags, payload, ref operands } => {
                self.put("getelementptr ");
                self.flags(Op::Offset, flags);
                self.byte(b'(');
                self.ty(pool.payload(payload).ty.unwrap_or(Type::VOID));
                push_list(steps, ", ", operands.iter().copied(), ")");
            }
            ConstKind::Expression { op: Op::Cast(op), ref operands, .. } => {
                self.put(cast_keyword(op).unwrap_or_default());
                steps.extend([Step::Text(")"), Step::Type(ty)]);
                push_list(steps, " (", operands.iter().copied(), " to ");
            }
            ConstKind::Expression { op: Op::Opaque, payload, .. } => {
                self.copy(pool.symbol(pool.payload(payload).syntax))
            }
            ref kind => self.cannot_spell(kind),
        }
    }

    /// The lanes of a vector, if a splat of that type is spelled out.
    pub fn spelled_lanes(&self, ty: Type) -> Option<u64> {
        let has_splats = self.context.syntax.is_some_and(|syntax| syntax.has_splats);
        self.pool.part_count(ty).filter(|&lanes| !has_splats && lanes <= MOST_LANES_SPELLED_OUT)
    }

    fn splat(&mut self, ty: Type, element: Const, steps: &mut Steps) {
        match self.spelled_lanes(ty) {
            Some(lanes) => push_list(steps, "<", std::iter::repeat_n(element, lanes as usize), ">"),
            None => push_list(steps, "splat (", std::iter::once(element), ")"),
        }
    }

    #[inline]
    fn int(&mut self, int: &Int) {
        match int.to_i64() {
            Some(value) if int.width() == 1 => self.put(if value == 0 { "false" } else { "true" }),
            Some(value) => self.number(value),
            None => self.put(int.to_string()),
        }
    }

    fn float(&mut self, ty: Type, bits: &Int) {
        let (out, bits) = (&mut self.out, bits.to_u128().unwrap_or_default());
        // Writing to a vector cannot fail.
        _ = match self.pool.float_kind(ty) {
            Some(FloatKind::Half) => write!(out, "0xH{bits:04X}"),
            Some(FloatKind::BFloat) => write!(out, "0xR{bits:04X}"),
            Some(FloatKind::X87) => write!(out, "0xK{bits:020X}"),
            Some(FloatKind::Quad) => write!(out, "0xL{:032X}", bits.rotate_left(64)),
            Some(FloatKind::DoubleDouble) => write!(out, "0xM{:032X}", bits.rotate_left(64)),
            Some(FloatKind::Single) => write_double(out, widen(bits as u32)),
            _ => write_double(out, f64::from_bits(bits as u64)),
        };
    }

    pub fn string(&mut self, bytes: &[u8]) {
        self.byte(b'"');
        for &byte in bytes {
            let is_plain = matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
            if is_plain { self.byte(byte) } else { escape(&mut self.out, byte) }
        }
        self.byte(b'"');
    }

    pub fn global(&mut self, global: Global) {
        if let Some(&number) = self.context.global_numbers.get(&global) {
            self.byte(b'@');
            return self.number(number);
        }
        if let Some(written) = self.context.syntax.and_then(|syntax| syntax.globals.get(global)) {
            let Some(number) = written.number else { return self.put(written.name.of(self.context.text)) };
            self.byte(b'@');
            return self.number(number);
        }
        self.byte(b'@');
        match self.pool.symbol(self.pool.global(global).name) {
            [] => self.put(format!("{global:?}")),
            name if !name[0].is_ascii_digit() && name.iter().copied().all(is_word_byte) => self.put(name),
            name => self.string(name),
        }
    }

    /// Those that the instruction can have, each with a space after it.
    #[inline(always)]
    pub fn flags(&mut self, op: Op, flags: Flags) {
        if flags.intersects(Flags::PROMISES) {
            self.promises(op, flags & keywords::allowed_flags(op));
        }
    }

    fn promises(&mut self, op: Op, mut flags: Flags) {
        if op == Op::Offset && flags.intersects(Flags::IN_BOUNDS | Flags::NO_SIGNED_WRAP) {
            self.put(if flags.contains(Flags::IN_BOUNDS) { "inbounds " } else { "nusw " });
            flags -= Flags::IN_BOUNDS | Flags::NO_SIGNED_WRAP;
        }
        for (keyword, flag) in &keywords::FLAGS {
            if flags.is_empty() {
                return;
            }
            if flags.contains(*flag) {
                self.put(keyword);
                flags -= *flag;
            }
        }
    }
}

fn push_list(
    steps: &mut Steps,
    open: &'static str,
    parts: impl DoubleEndedIterator<Item = Const>,
    close: &'static str,
) {
    steps.push(Step::Text(close));
    for (index, part) in parts.rev().enumerate() {
        steps.extend((index > 0).then_some(Step::Text(", ")));
        steps.push(Step::Typed(part));
    }
    steps.push(Step::Text(open));
}

/// Converting would quiet a NaN, so its bits are moved by hand.
fn widen(bits: u32) -> f64 {
    let nan = || f64::from_bits((u64::from(bits >> 31) << 63) | (0x7ff << 52) | (u64::from(bits & 0x7f_ffff) << 29));
    if f32::from_bits(bits).is_nan() { nan() } else { f32::from_bits(bits).into() }
}

/// With seven digits if that is exact, and otherwise in hexadecimal.
fn write_double(out: &mut Vec<u8>, value: f64) -> std::io::Result<()> {
    let shortest = format!("{value:e}");
    let decimal = shortest.split_once('e').and_then(|(digits, exponent)| {
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        Some((whole, fraction, exponent.parse::<i32>().ok()?)).filter(|_| fraction.len() <= 6)
    });
    match decimal {
        Some((whole, fraction, exponent)) => write!(out, "{whole}.{fraction:0<6}e{exponent:+03}"),
        None => write!(out, "0x{:016X}", value.to_bits()),
    }
}
