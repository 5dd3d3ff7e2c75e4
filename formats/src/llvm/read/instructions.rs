//! The instructions that have an opcode of their own. Each method leaves operands and labels in the parser.

use super::parser::Parser;
use crate::llvm::keywords;
use crate::llvm::lexer::{Error, Lexer, Parsed};
use kernmill_engine::{Flags, FloatPredicate, InstData, IntPredicate, Op, PayloadData, Type, TypeKind, UnaryOp};

impl Parser<'_> {
    /// Takes the rest of the instruction whose opcode is `word`, at `at`.
    #[inline(always)]
    pub fn instruction(&mut self, word: &[u8], at: usize) -> Parsed<InstData> {
        match word {
            b"load" => self.load(),
            b"store" => self.store(),
            b"br" => self.branch(),
            b"getelementptr" => self.offset(),
            b"call" => self.call(Op::Call, Flags::empty()),
            b"alloca" => self.alloca(),
            b"icmp" => self.compare(Op::ICmp(IntPredicate::Eq)),
            b"phi" => self.phi(),
            _ => match keywords::binary_op(word) {
                Some(op) => self.binary(Op::Binary(op)),
                None => match keywords::cast_op(word) {
                    Some(op) => self.cast(Op::Cast(op)),
                    None => self.rarer_instruction(word, at),
                },
            },
        }
    }

    fn rarer_instruction(&mut self, word: &[u8], at: usize) -> Parsed<InstData> {
        let element = |parser: &Self, vector| parser.pool.scalar_of(vector);
        match word {
            b"" if self.lexer.peek() == b'#' => self.debug_record(),
            b"tail" => self.tail_call(Flags::TAIL),
            b"musttail" => self.tail_call(Flags::MUST_TAIL),
            b"notail" => self.tail_call(Flags::NO_TAIL),
            b"invoke" => self.call(Op::Invoke, Flags::empty()),
            b"callbr" => self.call(Op::OpaqueTerminator, Flags::empty()),
            b"ret" => self.ret(),
            b"switch" => self.switch(),
            b"fcmp" => self.compare(Op::FCmp(FloatPredicate::empty())),
            b"unreachable" => Ok(InstData::new(Op::Unreachable, Type::VOID)),
            b"resume" => self.regular(Op::Resume, |_, [_]| Type::VOID),
            b"fneg" => self.regular(Op::Unary(UnaryOp::FNeg), |_, [ty]| ty),
            b"freeze" => self.regular(Op::Freeze, |_, [ty]| ty),
            b"select" => self.regular(Op::Select, |_, [_, ty, _]| ty),
            b"extractelement" => self.regular(Op::ExtractElement, |parser, [vector, _]| element(parser, vector)),
            b"insertelement" => self.regular(Op::InsertElement, |_, [vector, _, _]| vector),
            b"shufflevector" => self.regular(Op::Shuffle, |parser, [vector, _, mask]| {
                parser.pool.shaped_like(mask, element(parser, vector))
            }),
            b"extractvalue" => self.aggregate_access(Op::Extract),
            b"insertvalue" => self.aggregate_access(Op::Insert),
            _ => self.opaque_instruction(word, at),
        }
    }

    /// The type of something that has a value.
    #[inline]
    pub fn value_type(&mut self) -> Parsed<Type> {
        let at = self.lexer.at;
        let ty = self.ty()?;
        if ty == Type::VOID { Err(Error::new(at, "no value has type `void`")) } else { Ok(ty) }
    }

    #[inline(always)]
    pub fn operand(&mut self, ty: Type) -> Parsed<()> {
        let value = self.value(ty)?;
        self.operands.push(value);
        Ok(())
    }

    #[inline]
    pub fn typed_operand(&mut self) -> Parsed<Type> {
        let ty = self.value_type()?;
        self.operand(ty).map(|()| ty)
    }

    #[inline(always)]
    pub fn comma(&mut self) -> Parsed<()> {
        self.lexer.expect_byte(b',')
    }

    /// Flags and a fixed number of operands, each with its type.
    fn regular<const N: usize>(&mut self, op: Op, result: impl Fn(&mut Self, [Type; N]) -> Type) -> Parsed<InstData> {
        let (flags, mut types) = (self.flags(op), [Type::VOID; N]);
        for (index, ty) in types.iter_mut().enumerate() {
            if index > 0 {
                self.comma()?;
            }
            *ty = self.typed_operand()?;
        }
        Ok(InstData::new(op, result(self, types)).with_flags(flags))
    }

    #[inline]
    fn operand_pair(&mut self) -> Parsed<Type> {
        let ty = self.typed_operand()?;
        self.comma()?;
        self.operand(ty).map(|()| ty)
    }

    fn binary(&mut self, op: Op) -> Parsed<InstData> {
        let flags = self.flags(op);
        Ok(InstData::new(op, self.operand_pair()?).with_flags(flags))
    }

    /// Takes a comparison of the same sort as `sort`.
    fn compare(&mut self, sort: Op) -> Parsed<InstData> {
        let (flags, start) = (self.flags(sort), self.lexer);
        let op = match sort {
            Op::ICmp(_) => keywords::int_predicate(self.lexer.word()).map(Op::ICmp),
            _ => keywords::float_predicate(self.lexer.word()).map(Op::FCmp),
        };
        let op = op.ok_or_else(|| start.expected("a predicate"))?;
        let compared = self.operand_pair()?;
        Ok(InstData::new(op, self.pool.shaped_like(compared, Type::BOOL)).with_flags(flags))
    }

    fn cast(&mut self, op: Op) -> Parsed<InstData> {
        let flags = self.flags(op);
        self.typed_operand()?;
        self.lexer.expect("to")?;
        Ok(InstData::new(op, self.value_type()?).with_flags(flags))
    }

    fn phi(&mut self) -> Parsed<InstData> {
        let (flags, ty) = (self.flags(Op::Phi), self.value_type()?);
        let mut has_more = self.lexer.peek() == b'[';
        while has_more {
            self.lexer.expect_byte(b'[')?;
            self.operand(ty)?;
            self.comma()?;
            self.bare_label()?;
            self.lexer.expect_byte(b']')?;
            has_more = self.lexer.eat_operand_comma();
        }
        Ok(InstData::new(Op::Phi, ty).with_flags(flags))
    }

    fn aggregate_access(&mut self, op: Op) -> Parsed<InstData> {
        let whole = self.typed_operand()?;
        if op == Op::Insert {
            self.comma()?;
            self.typed_operand()?;
        }
        let mut part = whole;
        self.comma()?;
        loop {
            let (at, index) = (self.lexer.at, self.lexer.number::<u32>()?);
            let exists = self.pool.is_aggregate(part) && self.pool.part_count(part) > Some(index.into());
            let next = self.pool.part_type(part, index.into()).filter(|_| exists);
            part = next.ok_or_else(|| Error::new(at, "the aggregate has no such part"))?;
            self.operands.push(self.pool.index(index).into());
            if !self.lexer.eat_operand_comma() {
                return Ok(InstData::new(op, if op == Op::Insert { whole } else { part }));
            }
        }
    }

    fn offset(&mut self) -> Parsed<InstData> {
        let (flags, element) = (self.flags(Op::Offset), self.value_type()?);
        let mut ty = self.address()?;
        while self.lexer.eat_operand_comma() {
            let index = self.typed_operand()?;
            if index != Type::I32 && matches!(self.pool.type_kind(index), TypeKind::Vector { .. }) {
                ty = self.pool.shaped_like(index, self.pool.scalar_of(ty));
            }
        }
        Ok(InstData::new(Op::Offset, ty).with_flags(flags).with_payload(self.type_payload(element)))
    }

    fn alloca(&mut self) -> Parsed<InstData> {
        let start = self.lexer.at;
        let is_special = self.lexer.eat("inalloca") | self.lexer.eat("swifterror");
        let roles = self.lexer.span_from(start);
        let held = self.value_type()?;
        let mut data = InstData::new(Op::Alloca, self.tables.common.pointer).with_payload(self.type_payload(held));
        if is_special {
            let syntax = self.tidied_symbol(roles.of(self.text));
            data.flags = Flags::SPECIAL_SLOT;
            data.payload = self.pool.intern_payload(PayloadData { syntax, ty: Some(held), ..PayloadData::default() });
        }
        while self.lexer.eat_operand_comma() {
            if self.lexer.eat("align") {
                data.flags = data.flags.with_alignment(self.alignment()?);
            } else if let Some(space) = self.address_space()? {
                data.ty = self.pointer_type(space);
            } else if self.typed_operand()? == Type::I32 && self.pool.as_u64(self.operands[0]) == Some(1) {
                self.operands.clear();
            }
        }
        Ok(data)
    }

    /// Takes a comma and a typed operand that is most likely a local pointer.
    #[inline(always)]
    fn address(&mut self) -> Parsed<Type> {
        let pointer = self.tables.common.pointer;
        if self.lexer.eat_up_to(", ptr %") {
            return self.operand(pointer).map(|()| pointer);
        }
        self.comma()?;
        self.typed_operand()
    }

    fn load(&mut self) -> Parsed<InstData> {
        let (flags, ty) = (self.access_flags(), self.value_type()?);
        self.address()?;
        self.finish_access(InstData::new(Op::Load, ty).with_flags(flags), ty)
    }

    fn store(&mut self) -> Parsed<InstData> {
        let (flags, ty) = (self.access_flags(), self.typed_operand()?);
        self.address()?;
        self.operands.swap(0, 1);
        self.finish_access(InstData::new(Op::Store, Type::VOID).with_flags(flags), ty)
    }

    #[inline(always)]
    fn access_flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        if matches!(self.lexer.peek(), b'a' | b'v') {
            flags.set(Flags::ATOMIC, self.lexer.eat("atomic"));
            flags.set(Flags::VOLATILE, self.lexer.eat("volatile"));
        }
        flags
    }

    #[inline(always)]
    fn finish_access(&mut self, mut data: InstData, accessed: Type) -> Parsed<InstData> {
        if data.flags.contains(Flags::ATOMIC) {
            self.atomic_access(&mut data)?;
        }
        let alignment = if let Some([b',', b' ', b'a', b'l', b'i', b'g', b'n', b' ', b'0'..=b'9']) =
            self.lexer.rest().first_chunk()
        {
            self.lexer.at += ", align ".len();
            Some(self.alignment()?)
        } else if self.lexer.eat_operand_comma() {
            self.lexer.expect("align")?;
            Some(self.alignment()?)
        } else {
            self.pool.layout(accessed).map(|layout| layout.alignment)
        };
        Ok(data.with_flags(alignment.map_or(data.flags, |bytes| data.flags.with_alignment(bytes))))
    }

    #[inline(never)]
    fn atomic_access(&mut self, data: &mut InstData) -> Parsed<()> {
        let start = self.lexer.at;
        data.flags.set(Flags::ORDERED, ordering(&mut self.lexer)? != b"unordered");
        let syntax = self.tidied_symbol(self.lexer.text_from(start));
        data.payload = self.pool.intern_payload(PayloadData { syntax, ..PayloadData::default() });
        Ok(())
    }

    fn branch(&mut self) -> Parsed<InstData> {
        if self.lexer.eat("label") {
            return self.bare_label().map(|()| InstData::new(Op::Jump, Type::VOID));
        }
        self.typed_operand()?;
        for _ in 0..2 {
            self.comma()?;
            self.label()?;
        }
        Ok(InstData::new(Op::Branch, Type::VOID))
    }

    fn switch(&mut self) -> Parsed<InstData> {
        self.typed_operand()?;
        self.comma()?;
        self.label()?;
        self.lexer.expect_byte(b'[')?;
        while !self.lexer.eat_byte(b']') {
            self.typed_operand()?;
            self.comma()?;
            self.label()?;
        }
        Ok(InstData::new(Op::Switch, Type::VOID))
    }

    fn ret(&mut self) -> Parsed<InstData> {
        let ty = self.ty()?;
        if ty != Type::VOID {
            self.operand(ty)?;
        }
        Ok(InstData::new(Op::Return, Type::VOID))
    }

    fn tail_call(&mut self, marker: Flags) -> Parsed<InstData> {
        self.lexer.expect("call")?;
        self.call(Op::Call, marker)
    }
}

/// Takes an atomic ordering with its scope, and returns the former.
pub fn ordering<'a>(lexer: &mut Lexer<'a>) -> Parsed<&'a [u8]> {
    if lexer.eat("syncscope") {
        lexer.skip_group()?;
    }
    let start = *lexer;
    match lexer.word() {
        word @ (b"unordered" | b"monotonic" | b"acquire" | b"release" | b"acq_rel" | b"seq_cst") => Ok(word),
        _ => Err(start.expected("an atomic ordering")),
    }
}
