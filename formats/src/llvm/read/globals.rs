//! Variables, aliases, and the headers of functions.

use super::attributes::FunctionFacts;
use super::parser::Parser;
use crate::llvm::intrinsics::{Family, Role};
use crate::llvm::lexer::{Error, Lexer, Parsed, Span};
use crate::llvm::names::Ident;
use crate::llvm::syntax::{Item, ItemKind, Parameter};
use kernmill_engine::{
    Attributes, Const, FunctionTraits, GlobalData, GlobalKind, Linkage, Payload, PayloadData, Renumbering, Symbol,
    Type, TypeKind, ValueFacts,
};
use smallvec::SmallVec;
use std::num::NonZeroU64;

/// All that is read of one global before any body is.
pub struct Header {
    /// Without a name.
    pub data: GlobalData,
    /// What every call of a function has: its type, its effects, and the facts of its arguments and result.
    pub signature: Payload,
    pub role: Role,
    /// Of an intrinsic.
    pub family: Option<&'static Family>,
    pub result_range: Span,
    pub parameters: Box<[Parameter]>,
    pub comdat: Option<Ident>,
    /// Whether the dynamic linker cannot put another definition in its place.
    pub is_local: bool,
}

impl Header {
    fn new(kind: GlobalKind) -> Self {
        let data = GlobalData::new(Symbol::EMPTY, kind, Type::VOID, Type::VOID);
        Self {
            data,
            signature: Payload::NONE,
            role: Role::Call,
            family: None,
            result_range: Span::default(),
            parameters: Box::default(),
            comdat: None,
            is_local: false,
        }
    }

    pub fn renumbered(mut self, moved: &Renumbering) -> Self {
        let data = &mut self.data;
        (data.ty, data.address_type) = (moved.ty(data.ty), moved.ty(data.address_type));
        data.initializer.iter_mut().chain(&mut data.personality).for_each(|it| *it = moved.constant(*it));
        self.signature = moved.payload(self.signature);
        self
    }
}

fn linkage(word: &[u8]) -> Option<Linkage> {
    Some(match word {
        b"private" | b"internal" => Linkage::Internal,
        b"available_externally" | b"linkonce_odr" => Linkage::Equivalent { discardable: true },
        b"weak_odr" => Linkage::Equivalent { discardable: false },
        b"linkonce" | b"extern_weak" => Linkage::Interposable { discardable: true },
        b"weak" | b"common" | b"appending" => Linkage::Interposable { discardable: false },
        b"external" => Linkage::Imported,
        _ => return None,
    })
}

/// Finds the name that an item defines, with its place. It is `None` for `@""`.
pub fn name_of(text: &[u8], item: &Item) -> Parsed<(Option<Ident>, Span)> {
    let mut lexer = Lexer::within(text, item.span);
    while lexer.peek() != b'@' {
        if lexer.is_done() {
            return Err(Error::new(item.span.start as usize, "this function has no name"));
        }
        lexer.skip_group()?;
    }
    let start = lexer.at;
    Ok((lexer.defined_ident()?, lexer.span_from(start)))
}

impl Parser<'_> {
    pub fn header(&mut self, item: &Item) -> Parsed<Header> {
        let mut span = item.span;
        if item.kind == ItemKind::Definition {
            if item.body.end + 1 != span.end {
                let after = Lexer::new(self.text, item.body.end as usize + 1);
                let has_body = item.body.start > 0;
                let no_body = || Error::new(span.end as usize, "expected `{` and the function's body");
                return Err(if has_body { after.expected("a new definition or declaration") } else { no_body() });
            }
            span.end = item.body.start - 1;
        }
        self.lexer = Lexer::within(self.text, span);
        if item.kind == ItemKind::Variable { self.variable() } else { self.function_header(item.kind) }
    }

    /// Takes the name in a header. All that matters of one that is empty is that it is a number.
    fn own_name(&mut self) -> Parsed<Ident> {
        if self.lexer.peek() != b'@' {
            return Err(self.lexer.expected("a name"));
        }
        Ok(self.lexer.defined_ident()?.unwrap_or(Ident::numbered(0)))
    }

    fn variable(&mut self) -> Parsed<Header> {
        let mut header = Header::new(GlobalKind::Variable);
        let name = self.own_name()?;
        self.lexer.expect_byte(b'=')?;
        let (mut space, mut has_initializer, mut is_initialized_elsewhere) = (None, true, false);
        let keyword = loop {
            space = self.address_space()?.or(space);
            let start = self.lexer;
            match self.lexer.word() {
                keyword @ (b"global" | b"constant" | b"alias" | b"ifunc") => break keyword,
                b"externally_initialized" => is_initialized_elsewhere = true,
                b"thread_local" if self.lexer.peek() == b'(' => self.lexer.skip_group()?,
                b"dso_local" | b"hidden" | b"protected" => header.is_local = true,
                b"thread_local" | b"unnamed_addr" | b"local_unnamed_addr" | b"dso_preemptable" => {}
                b"default" | b"dllimport" | b"dllexport" => {}
                word => {
                    header.data.linkage = linkage(word).ok_or_else(|| start.expected("`global` or `constant`"))?;
                    has_initializer = !matches!(word, b"external" | b"extern_weak");
                }
            }
        };
        let data = &mut header.data;
        data.ty = self.ty()?;
        data.address_type = self.pointer_type(space.unwrap_or_default());
        if matches!(keyword, b"alias" | b"ifunc") {
            self.alias(data, keyword == b"ifunc")?;
        } else if has_initializer {
            let start = self.lexer.at;
            data.initializer = Some(self.constant(data.ty)?);
            if is_initialized_elsewhere {
                data.initializer = None;
                data.keeps_alive = self.mentions(self.lexer.span_from(start))?;
            }
            if matches!(&*name.bytes(self.text), b"llvm.used" | b"llvm.compiler.used") {
                self.pin(self.lexer.span_from(start))?;
            }
        }
        data.facts.attributes.set(Attributes::NOT_WRITTEN, keyword == b"constant");
        data.is_pinned = name.bytes(self.text).starts_with(b"llvm.");
        self.variable_properties(&mut header, name)?;
        Ok(header)
    }

    fn alias(&mut self, data: &mut GlobalData, is_resolver: bool) -> Parsed<()> {
        self.lexer.expect_byte(b',')?;
        let start = self.lexer.at;
        // An expression may stand here without its type.
        let target = if self.is_before_type() {
            let ty = self.untyped_expression_type()?;
            self.constant(ty)?
        } else {
            self.typed_constant()?
        };
        (data.kind, data.address_type) = (GlobalKind::Alias, self.pool.const_type(target));
        if data.linkage == Linkage::Imported {
            data.linkage = Linkage::Exported;
        }
        if is_resolver {
            data.keeps_alive = self.mentions(self.lexer.span_from(start))?;
        } else {
            data.initializer = Some(target);
        }
        Ok(())
    }

    fn untyped_expression_type(&mut self) -> Parsed<Type> {
        let start = self.lexer;
        let is_offset = self.lexer.word() == b"getelementptr";
        while !self.lexer.eat_byte(b'(') {
            self.lexer.skip_token()?;
        }
        while !(if is_offset { self.lexer.eat_byte(b',') } else { self.lexer.eat("to") }) {
            self.lexer.skip_group()?;
        }
        let ty = self.ty();
        self.lexer = start;
        ty
    }

    fn variable_properties(&mut self, header: &mut Header, name: Ident) -> Parsed<()> {
        while self.lexer.eat_byte(b',') {
            if !self.property(header, name)? {
                if self.lexer.word().is_empty() {
                    return Err(self.lexer.expected("a property of the variable"));
                }
                if self.lexer.peek() == b'"' {
                    self.lexer.string()?;
                }
            }
        }
        // Without a comma, LLVM takes `align` for one of the attributes. It does not align the variable.
        loop {
            if self.lexer.peek() == b'"' || self.lexer.peek_word() == b"align" {
                FunctionFacts::default().read(&mut self.lexer)?;
            } else if self.attribute_group().is_none() {
                return self.lexer.expect_end();
            }
        }
    }

    /// Takes one of the things that both variables and functions can have, if one is next.
    fn property(&mut self, header: &mut Header, name: Ident) -> Parsed<bool> {
        if self.lexer.eat("align") {
            header.data.facts.alignment = NonZeroU64::new(self.alignment()?);
        } else if self.lexer.eat("section") || self.lexer.eat("partition") {
            self.lexer.string()?;
        } else if self.lexer.eat("comdat") {
            header.comdat = Some(name);
            if self.lexer.eat_byte(b'(') {
                header.comdat = Some(self.lexer.ident()?);
                self.lexer.expect_byte(b')')?;
            }
        } else if self.lexer.peek() == b'!' {
            self.global_attachment(&mut header.data)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn global_attachment(&mut self, data: &mut GlobalData) -> Parsed<()> {
        if self.lexer.eat("!dbg") {
            data.traits.set(FunctionTraits::HAS_DEBUG_INFO, data.kind == GlobalKind::Function);
        } else {
            self.lexer.skip_token()?;
        }
        let node = self.metadata()?;
        if node.of(self.text).contains(&b'@') {
            data.keeps_alive.extend(self.mentions(node)?);
        }
        Ok(())
    }

    fn function_header(&mut self, kind: ItemKind) -> Parsed<Header> {
        let mut header = Header::new(GlobalKind::Function);
        let (is_definition, mut signature) = (kind == ItemKind::Definition, PayloadData::default());
        self.lexer.word();
        while self.lexer.peek() == b'!' {
            self.global_attachment(&mut header.data)?;
        }
        header.data.linkage = match linkage(self.lexer.peek_word()) {
            None | Some(Linkage::Imported) if is_definition => Linkage::Exported,
            given => given.unwrap_or(Linkage::Imported),
        };
        while self.is_before_type() {
            let convention = self.lexer.peek_word();
            header.is_local |= matches!(convention, b"dso_local" | b"hidden" | b"protected");
            header.data.is_pinned |= is_definition && convention.ends_with(b"_kernel");
            if matches!(convention, b"amdgpu_kernel" | b"ptx_kernel") {
                header.data.traits |= FunctionTraits::ENTRY_POINT;
            }
            if convention.ends_with(b"_kernel") {
                header.data.traits |= FunctionTraits::KERNEL;
            }
            self.value_attribute(&mut signature.result)?;
        }
        header.result_range = std::mem::take(&mut self.range);
        let result = self.ty()?;
        let name = self.own_name()?;
        header.data.ty = self.parameters(result, &mut signature, is_definition.then_some(&mut header.parameters))?;
        signature.ty = Some(header.data.ty);
        let facts = self.function_properties(&mut header, name)?;
        header.data.traits |= facts.traits;
        header.data.inline_terms = facts.inline_terms;
        self.sign(&mut header, name, signature, facts)?;
        Ok(header)
    }

    /// Takes the list of parameters, and returns the function's type.
    fn parameters(
        &mut self,
        result: Type,
        signature: &mut PayloadData,
        names: Option<&mut Box<[Parameter]>>,
    ) -> Parsed<Type> {
        let mut parameters: SmallVec<[(Type, ValueFacts, Parameter); 8]> = SmallVec::new();
        let (mut variadic, mut next_number) = (false, 0);
        self.lexer.expect_byte(b'(')?;
        let mut has_more = self.lexer.peek() != b')';
        while has_more {
            if self.lexer.eat("...") {
                variadic = true;
                break;
            }
            let ty = self.value_type()?;
            let facts = self.argument_attributes()?;
            let start = self.lexer.at;
            let written = if self.lexer.peek() == b'%' { self.lexer.defined_ident()? } else { None };
            let ident = written.unwrap_or(Ident::numbered(next_number));
            next_number = ident.number().map_or(next_number, |number| number.saturating_add(1));
            let range = std::mem::take(&mut self.range);
            parameters.push((ty, facts, Parameter { ident, name: self.lexer.span_from(start), range }));
            has_more = self.lexer.eat_byte(b',');
        }
        self.lexer.expect_byte(b')')?;
        signature.arguments = parameters.iter().map(|parameter| parameter.1).collect();
        if let Some(names) = names {
            *names = parameters.iter().map(|parameter| parameter.2).collect();
        }
        let parameters = parameters.iter().map(|parameter| parameter.0).collect();
        Ok(self.pool.intern_type(TypeKind::Function { result, parameters, variadic }))
    }

    /// Takes all that follows the parameters.
    fn function_properties(&mut self, header: &mut Header, name: Ident) -> Parsed<FunctionFacts> {
        let (mut facts, mut space) = (FunctionFacts::default(), self.tables.spaces.program);
        while !self.lexer.is_done() {
            let start = self.lexer.at;
            if let Some(group) = self.attribute_group() {
                facts.merge(group);
            } else if let Some(given) = self.address_space()? {
                space = given;
            } else if self.lexer.eat("gc") {
                facts.restrict_inlining(b"gc", self.lexer.string()?);
            } else if self.lexer.eat("personality") {
                header.data.personality = Some(self.typed_constant()?);
                header.data.traits.set(FunctionTraits::ASYNC_UNWIND, is_asynchronous(self.lexer.text_from(start)));
            } else if self.lexer.eat("prefix") || self.lexer.eat("prologue") {
                self.typed_constant()?;
                header.data.keeps_alive.extend(self.mentions(self.lexer.span_from(start))?);
            } else if !self.property(header, name)? {
                let is_attribute = self.lexer.peek().is_ascii_lowercase() || self.lexer.peek() == b'"';
                let word = self.lexer.peek_word();
                if !is_attribute || super::types::starts_type(word) || matches!(word, b"module" | b"source_filename") {
                    return Err(self.lexer.expected("an attribute, a body, or a new definition or declaration"));
                }
                facts.read(&mut self.lexer)?;
            }
        }
        header.data.address_type = self.pointer_type(space);
        Ok(facts)
    }

    /// The header of an intrinsic that is called without being declared. Its signature fits a call of any type.
    pub fn implied_header(&mut self, name: Ident) -> Parsed<Header> {
        let mut header = Header::new(GlobalKind::Function);
        let ty = TypeKind::Function { result: Type::VOID, parameters: Box::default(), variadic: true };
        header.data.ty = self.pool.intern_type(ty);
        header.data.address_type = self.pointer_type(self.tables.spaces.program);
        header.data.linkage = Linkage::Imported;
        self.sign(&mut header, name, PayloadData::default(), FunctionFacts::default())?;
        Ok(header)
    }
}

/// Whether the personality catches hardware faults, as those of structured exception handling do.
fn is_asynchronous(personality: &[u8]) -> bool {
    [&b"@_except_handler3"[..], b"@_except_handler4", b"@__C_specific_handler"]
        .iter()
        .any(|it| personality.ends_with(it))
}

/// What a body needs to know of a global that it names.
#[derive(Clone, Copy, Debug)]
pub struct GlobalSymbol {
    pub address: Const,
    pub signature: Payload,
    pub role: Role,
    /// Of an intrinsic.
    pub family: Option<&'static Family>,
    /// The parentheses of the `range` attribute of its result, or empty.
    pub result_range: Span,
}
