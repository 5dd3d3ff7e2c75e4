//! `call`, `invoke` and `callbr`.
//!
//! A call's template runs from its calling convention to its bundles, so it serves a call and an invoke alike.
//! The template and the callee decide the payload, which is worked out once for each job.

use super::attributes::{FunctionFacts, merge_facts};
use super::opaque::Copied;
use super::parser::Parser;
use crate::llvm::intrinsics::{Role, Volatility};
use crate::llvm::lexer::{Error, Lexer, Parsed, Span};
use crate::llvm::names::Ident;
use crate::llvm::template::{self, CALLEE, FACTS, NO_UNDEF, VALUE};
use kernmill_engine::{
    AddressSpace, Attributes, Const, Effects, Flags, FunctionTraits, Global, InstData, Intrinsic, Op, Payload,
    PayloadData, Type, TypeKind, Value, ValueFacts,
};
use smallvec::SmallVec;

/// What decides a payload besides the template.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallKey {
    op: Op,
    signature: Payload,
    declaration: Option<Global>,
    /// Those that the callee's assembly, a volatile argument, the bundles and `musttail` add.
    effects: Effects,
}

#[derive(Clone, Copy)]
enum Callee {
    Global(Global),
    /// Its type is only known once the address space is.
    Local(Ident, usize),
    Constant(Const),
}

struct Argument {
    ty: Type,
    facts: ValueFacts,
    /// The type with the attributes, and the value.
    spans: [Span; 2],
}

/// A call as it is written, up to its bundles.
struct Call {
    /// From the calling convention to the type, which is the result's or the whole function's.
    head: Span,
    ty: Type,
    result: ValueFacts,
    arguments: SmallVec<[Argument; 6]>,
    /// Whether it passes on its caller's variable arguments.
    forwards: bool,
    /// Whether an argument is a value wrapped in metadata, which no function type describes.
    wraps_value: bool,
    attributes: Span,
    facts: FunctionFacts,
    has_bundles: bool,
}

impl Parser<'_> {
    /// `op` is `Op::OpaqueTerminator` for a `callbr`.
    pub fn call(&mut self, op: Op, marker: Flags) -> Parsed<InstData> {
        let mut flags = marker | self.flags(op);
        let (start, mut result, mut space) = (self.lexer.at, ValueFacts::default(), self.tables.spaces.program);
        self.range = Span::default();
        while self.is_before_type() {
            match self.address_space()? {
                Some(given) => space = given,
                None => self.value_attribute(&mut result)?,
            }
        }
        let (ty, head, callee_start) = (self.ty()?, self.lexer.span_from(start), self.lexer);
        let (mut range, callee) = (self.range, self.callee(space)?);
        let global = if let Callee::Global(global) = callee { Some(global) } else { None };
        let symbol = global.map(|global| self.tables.symbols[global]);
        let (signature, role) = symbol.map_or((Payload::NONE, Role::Call), |symbol| (symbol.signature, symbol.role));
        if range.len() == 0
            && let Some(symbol) = symbol
        {
            range = symbol.result_range;
        }
        if let (Role::Debug(kind), Some(declaration), Op::Call) = (role, global, op)
            && let Some(data) = self.debug_call(kind, declaration, callee_start.at)?
        {
            return Ok(data.with_flags(marker));
        }
        let mut call = Call {
            head,
            ty,
            result,
            arguments: SmallVec::new(),
            forwards: false,
            wraps_value: false,
            attributes: Span::default(),
            facts: FunctionFacts::default(),
            has_bundles: false,
        };
        self.arguments(&mut call)?;
        let mut key = CallKey { op, signature, declaration: None, effects: assembly_effects(callee_start) };
        key.effects.set(Effects::ENDS_FRAME, marker == Flags::MUST_TAIL);
        let in_template = match role {
            Role::Understood(intrinsic) if op == Op::Call && key.effects.is_empty() => self
                .understand(intrinsic, &call, &mut flags)
                .inspect(|_| (key.op, key.declaration) = (Op::Intrinsic(intrinsic), global)),
            _ => None,
        };
        if let Some(family) = symbol.and_then(|symbol| symbol.family)
            && in_template.is_none()
        {
            key.effects.set(Effects::ORDERED, self.is_volatile(family.volatility));
            // The few intrinsics that may be invoked mark the edge to their handler.
            key.effects.set(Effects::MAY_UNWIND, op == Op::Invoke);
        }
        if role == Role::UsesFrame {
            self.findings.frame_users.push(self.function);
        }
        self.spell(&call, in_template.flatten());
        self.bundles_and_targets(&call, &mut key, role)?;
        if in_template.is_none() {
            let callee = self.callee_value(callee, space)?;
            self.operands.push(callee);
        }
        let (known_as, payload) = match self.caches.calls.get(&self.template, key) {
            Some(known) => known,
            None => self.new_call_payload(&call, key, callee_start.at)?,
        };
        let op = if op == Op::Invoke { op } else { known_as };
        let ty = if let TypeKind::Function { result, .. } = *self.pool.type_kind(ty) { result } else { ty };
        Ok(InstData { flags, payload, notes: self.range_attribute(range, ty), ..InstData::new(op, ty) })
    }

    #[inline]
    fn callee(&mut self, space: AddressSpace) -> Parsed<Callee> {
        let at = self.lexer.at;
        Ok(match self.lexer.peek() {
            b'@' => Callee::Global(self.global()?),
            b'%' => Callee::Local(self.lexer.ident()?, at),
            _ => {
                let ty = self.pointer_type(space);
                Callee::Constant(self.constant(ty)?)
            }
        })
    }

    #[inline]
    fn callee_value(&mut self, callee: Callee, space: AddressSpace) -> Parsed<Value> {
        match callee {
            Callee::Global(global) => Ok(self.tables.symbols[global].address.into()),
            Callee::Constant(constant) => Ok(constant.into()),
            Callee::Local(ident, at) => {
                let ty = self.pointer_type(space);
                self.local_value(ident, ty, at)
            }
        }
    }

    /// Takes the arguments and the attributes after them.
    #[inline]
    fn arguments(&mut self, call: &mut Call) -> Parsed<()> {
        self.list(b"()", |parser| {
            if parser.lexer.eat("...") {
                call.forwards = true;
                return Ok(());
            }
            let (start, ty) = (parser.lexer.at, parser.value_type()?);
            let is_metadata = ty == parser.tables.common.metadata;
            let wraps_value = is_metadata && parser.lexer.peek() != b'!' && parser.lexer.peek_word() != b"distinct";
            let value_type = if wraps_value { parser.value_type()? } else { ty };
            let facts = if is_metadata { ValueFacts::default() } else { parser.argument_attributes()? };
            let (prefix, value_start) = (parser.lexer.span_from(start), parser.lexer.at);
            if is_metadata && !wraps_value {
                let node = parser.metadata()?;
                let constant = parser.text_constant(ty, node)?;
                parser.operands.push(constant.into());
            } else {
                parser.operand(value_type)?;
            }
            call.wraps_value |= wraps_value;
            call.arguments.push(Argument { ty, facts, spans: [prefix, parser.lexer.span_from(value_start)] });
            Ok(())
        })?;
        let start = self.lexer.at;
        call.facts = self.call_attributes()?;
        call.attributes = self.lexer.span_from(start);
        call.has_bundles = self.lexer.peek() == b'[';
        Ok(())
    }

    /// Looks at the arguments, which are all the operands so far.
    fn is_volatile(&self, volatility: Volatility) -> bool {
        let (argument, mask) = match volatility {
            Volatility::Never => return false,
            Volatility::Flag(index) => (self.operands.get(index), u64::MAX),
            Volatility::LastFlag => (self.operands.last(), u64::MAX),
            Volatility::CachePolicy => (self.operands.last(), 1 << 31),
        };
        argument.and_then(|&argument| self.pool.as_u64(argument)).is_none_or(|bits| bits & mask != 0)
    }

    /// If the call can be an `Op::Intrinsic`, drops the operand that this does not have and returns its index.
    fn understand(&mut self, intrinsic: Intrinsic, call: &Call, flags: &mut Flags) -> Option<Option<usize>> {
        use Intrinsic::*;
        let is_strict = call.facts.traits.contains(FunctionTraits::STRICT_FLOATS);
        if call.has_bundles || call.wraps_value || is_strict || !call.facts.added.is_empty() {
            return None;
        }
        let extra = match (intrinsic, &*self.operands) {
            (MemCopy | MemMove | MemSet, &[_, _, _, is_volatile]) => {
                flags.set(Flags::VOLATILE, self.pool.as_u64(is_volatile)? != 0);
                3
            }
            (LifetimeStart | LifetimeEnd, [size, _]) | (ScopeDeclaration, [size]) if size.is_const() => 0,
            (MemCopy | MemMove | MemSet | ScopeDeclaration, _) => return None,
            (Abs, operands) => return (operands.len() == 2).then_some(None),
            (_, operands) => return (operands.len() == intrinsic.arity()).then_some(None),
        };
        self.operands.remove(extra);
        Some(Some(extra))
    }

    /// Makes the template, with a hole for each argument but `in_template`.
    #[inline]
    fn spell(&mut self, call: &Call, in_template: Option<usize>) {
        let (text, spelled) = (self.text, &mut self.template);
        spelled.clear();
        template::append(spelled, call.head.of(text));
        spelled.extend_from_slice(&[b' ', CALLEE, b'(']);
        for (index, Argument { spans: [prefix, value], .. }) in call.arguments.iter().enumerate() {
            if index > 0 {
                spelled.extend_from_slice(b", ");
            }
            template::append(spelled, prefix.of(text));
            spelled.push(b' ');
            if in_template == Some(index) { template::append(spelled, value.of(text)) } else { spelled.push(VALUE) }
        }
        if call.forwards {
            spelled.extend_from_slice(if call.arguments.is_empty() { b"..." } else { b", ..." });
        }
        spelled.push(b')');
        if call.attributes.len() > 0 {
            spelled.push(b' ');
            template::append(spelled, call.attributes.of(text));
        }
    }

    #[inline]
    fn bundles_and_targets(&mut self, call: &Call, key: &mut CallKey, role: Role) -> Parsed<()> {
        let copied = &mut Copied(self.lexer.end);
        if call.has_bundles {
            self.list(b"[]", |parser| {
                let effects = bundle_effects(parser.lexer.string()?);
                if role != Role::Understood(Intrinsic::Assume) {
                    key.effects |= effects;
                }
                parser.list(b"()", |parser| {
                    if parser.lexer.eat("metadata") {
                        parser.metadata().map(drop)
                    } else {
                        parser.typed_hole(copied).map(drop)
                    }
                })
            })?;
            self.flush(copied);
        }
        if key.op == Op::Invoke {
            for keyword in ["to", "unwind"] {
                self.lexer.expect(keyword)?;
                self.label()?;
            }
            key.op = Op::Call;
        } else if key.op == Op::OpaqueTerminator {
            self.lexer.expect("to")?;
            self.label_hole(copied)?;
            self.list(b"[]", |parser| parser.label_hole(copied))?;
            self.flush(copied);
        }
        Ok(())
    }

    #[inline(never)]
    fn new_call_payload(&mut self, call: &Call, key: CallKey, at: usize) -> Parsed<(Op, Payload)> {
        let ty = self.function_type(call, at)?;
        let mut data = self.describe_call(call, key, ty);
        let op = if call.wraps_value && key.op == Op::Call { Op::Opaque } else { key.op };
        let template = match op {
            Op::Opaque | Op::OpaqueTerminator => {
                data.effects |= Effects::UNKNOWN | Effects::NO_DUPLICATE | Effects::NO_MERGE;
                data.arguments = Box::default();
                [if op == Op::Opaque { b"call " as &[u8] } else { b"callbr " }, &self.template].concat()
            }
            Op::Intrinsic(intrinsic) => {
                let skipped = if op.is_lifetime_marker() { data.arguments.len() - 1 } else { 0 };
                data.arguments = data.arguments[skipped..][..self.operands.len()].into();
                let touches_memory = matches!(intrinsic, Intrinsic::MemCopy | Intrinsic::MemMove | Intrinsic::MemSet);
                if touches_memory { without_sizes(&self.template) } else { speculatable(&self.template, &mut data) }
            }
            _ if !data.effects.contains(Effects::MAY_TRAP) => speculatable(&self.template, &mut data),
            _ => self.template.clone(),
        };
        data.syntax = self.pool.intern_symbol(&template);
        let payload = self.pool.intern_payload(data);
        self.caches.calls.insert(&self.template, key, (op, payload));
        Ok((op, payload))
    }

    fn function_type(&mut self, call: &Call, at: usize) -> Parsed<Type> {
        let given = call.arguments.iter().map(|argument| argument.ty);
        match self.pool.type_kind(call.ty) {
            TypeKind::Function { parameters, variadic, .. } => {
                let count = if *variadic { parameters.len() } else { usize::MAX };
                let fits = given.take(count).eq(parameters.iter().copied());
                if fits { Ok(call.ty) } else { Err(Error::new(at, "the arguments do not fit the type of this call")) }
            }
            _ => Ok(self.pool.intern_type(TypeKind::Function {
                result: call.ty,
                parameters: given.collect(),
                variadic: false,
            })),
        }
    }

    /// Merges what the call says with what its callee declares.
    fn describe_call(&self, call: &Call, key: CallKey, ty: Type) -> PayloadData {
        let mut arguments: Box<[ValueFacts]> = call.arguments.iter().map(|argument| argument.facts).collect();
        let (mut result, mut declared_effects) = (call.result, Effects::UNKNOWN);
        let declared = self.pool.payload(key.signature);
        if key.signature != Payload::NONE && declared.ty.is_none_or(|declared| declared == ty) {
            for (facts, declared) in arguments.iter_mut().zip(&declared.arguments) {
                merge_facts(facts, declared, key.effects);
            }
            merge_facts(&mut result, &declared.result, Effects::empty());
            declared_effects = declared.effects;
        }
        let possible = call.facts.effects() & (declared_effects | key.effects) & Effects::UNKNOWN;
        let mut effects = possible | ((call.facts.added | declared.effects | key.effects) - Effects::UNKNOWN);
        if effects.contains(Effects::ORDERED) {
            // Execution may stop at a volatile write.
            if effects.writes() {
                effects |= Effects::MAY_NOT_RETURN & call.facts.effects();
            }
            effects |= Effects::MEMORY | Effects::MAY_TRAP;
        }
        if call.arguments.iter().map(|argument| &argument.facts).chain([&call.result]).any(|it| it.dereferenceable > 0)
        {
            effects |= Effects::MAY_TRAP;
        }
        if arguments.iter().any(|facts| facts.by_value.is_some()) {
            effects |= Effects::READS_ARGUMENTS;
        }
        let traits = call.facts.traits;
        if traits.contains(FunctionTraits::STRICT_FLOATS) {
            effects |= Effects::PINNED;
        }
        let never_returns = call.facts.never_returns || result.attributes.contains(Attributes::NO_RETURN);
        result.attributes.set(Attributes::NO_RETURN, never_returns);
        result.attributes.set(Attributes::NO_INLINE, traits.contains(FunctionTraits::NO_INLINE));
        result.attributes.set(Attributes::ALWAYS_INLINE, traits.contains(FunctionTraits::ALWAYS_INLINE));
        result.attributes.set(Attributes::HAS_BUNDLES, call.has_bundles);
        PayloadData { ty: Some(ty), declaration: key.declaration, effects, arguments, result, ..PayloadData::default() }
    }
}

#[inline]
fn assembly_effects(mut callee: Lexer<'_>) -> Effects {
    match callee.peek() == b'a' && callee.eat("asm") {
        true if callee.eat("sideeffect") => Effects::ORDERED | Effects::NO_MERGE,
        true => Effects::NO_MERGE,
        false => Effects::empty(),
    }
}

fn bundle_effects(tag: &[u8]) -> Effects {
    match tag {
        b"ptrauth" | b"kcfi" => Effects::MAY_TRAP,
        b"convergencectrl" => Effects::LANE_DEPENDENT,
        b"deopt" | b"funclet" => Effects::READS | Effects::MAY_TRAP,
        _ => Effects::MEMORY | Effects::MAY_TRAP,
    }
}

/// Copies a template token by token, but for what `replace` takes.
fn edited(template: &[u8], replace: impl Fn(&mut Lexer<'_>, &mut Vec<u8>) -> bool) -> Vec<u8> {
    let (mut lexer, mut copy) = (Lexer::new(template, 0), Vec::with_capacity(template.len()));
    while !lexer.is_done() {
        let start = lexer.at;
        if !replace(&mut lexer, &mut copy) {
            lexer.skip_token().expect("a template is made of tokens");
            copy.extend_from_slice(&template[start..lexer.at]);
        }
    }
    copy
}

/// For a call that passes may move to where `noundef` does not hold.
fn speculatable(template: &[u8], data: &mut PayloadData) -> Vec<u8> {
    data.arguments.iter_mut().chain([&mut data.result]).for_each(|facts| facts.attributes -= Attributes::NO_UNDEF);
    edited(template, |lexer, copy| lexer.eat("noundef").then(|| copy.push(NO_UNDEF)).is_some())
}

/// For a call whose pointers passes may change. The payload's facts take the place of these attributes.
fn without_sizes(template: &[u8]) -> Vec<u8> {
    edited(template, |lexer, copy| {
        copy.extend((lexer.peek() == VALUE).then_some(FACTS));
        (lexer.eat("align") || lexer.eat("dereferenceable")) && lexer.skip_group().is_ok()
    })
}
