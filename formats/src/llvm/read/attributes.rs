//! What attributes tell passes. They are written back as text, so one that is not known here is only passed over.

use super::constants::starts_constant;
use super::inlining::{add_terms, terms_of};
use super::parser::Parser;
use super::types::starts_type;
use crate::llvm::keywords::is_opcode;
use crate::llvm::lexer::{Lexer, Parsed, Span};
use crate::llvm::window::find;
use kernmill_engine::{Attributes, Effects, FunctionTraits, InlineTerms, ValueFacts};
use std::num::NonZeroU64;

const ARGUMENTS: Effects = Effects::READS_ARGUMENTS.union(Effects::WRITES_ARGUMENTS);
const HIDDEN: Effects = Effects::READS_HIDDEN.union(Effects::WRITES_HIDDEN);
const OTHER_MEMORY: Effects = Effects::MEMORY.difference(ARGUMENTS).difference(HIDDEN);

/// The attributes of a function or of a call. The default is to have none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FunctionFacts {
    /// The parts of `Effects::UNKNOWN` that cannot happen.
    pub ruled_out: Effects,
    /// Effects beyond those.
    pub added: Effects,
    pub traits: FunctionTraits,
    pub never_returns: bool,
    pub inline_terms: InlineTerms,
}

impl FunctionFacts {
    pub fn merge(&mut self, other: Self) {
        self.ruled_out |= other.ruled_out;
        self.added |= other.added;
        self.traits |= other.traits;
        self.never_returns |= other.never_returns;
        add_terms(&mut self.inline_terms, other.inline_terms);
    }

    pub fn effects(self) -> Effects {
        (Effects::UNKNOWN - self.ruled_out) | self.added
    }

    pub fn restrict_inlining(&mut self, name: &[u8], value: &[u8]) {
        add_terms(&mut self.inline_terms, terms_of(name, value));
    }

    /// Takes one attribute that is spelled out. Tells whether it is one that is known here.
    pub fn read(&mut self, lexer: &mut Lexer<'_>) -> Parsed<bool> {
        if lexer.peek() == b'"' {
            return self.read_string(lexer).map(|()| true);
        }
        let word = lexer.word();
        let value_start = lexer.at;
        if word == b"memory" {
            self.ruled_out |= Effects::MEMORY - read_memory(lexer)?;
            return Ok(true);
        }
        if lexer.peek() == b'(' {
            lexer.skip_group()?;
        } else if lexer.eat_byte(b'=') || word == b"align" {
            lexer.skip_token()?;
        }
        self.restrict_inlining(word, lexer.text.get(value_start..lexer.end).unwrap_or_default());
        Ok(self.apply(word))
    }

    fn apply(&mut self, word: &[u8]) -> bool {
        match word {
            b"readnone" => self.ruled_out |= Effects::MEMORY,
            b"readonly" => self.ruled_out |= Effects::WRITES,
            b"writeonly" => self.ruled_out |= Effects::READS,
            b"argmemonly" => self.ruled_out |= OTHER_MEMORY | HIDDEN,
            b"inaccessiblememonly" => self.ruled_out |= OTHER_MEMORY | ARGUMENTS,
            b"inaccessiblemem_or_argmemonly" => self.ruled_out |= OTHER_MEMORY,
            b"nounwind" => self.ruled_out |= Effects::MAY_UNWIND,
            b"willreturn" => self.ruled_out |= Effects::MAY_NOT_RETURN,
            b"speculatable" => self.ruled_out |= Effects::MAY_TRAP,
            b"convergent" => self.added |= Effects::LANE_DEPENDENT,
            b"noduplicate" => self.added |= Effects::NO_DUPLICATE,
            b"nomerge" => self.added |= Effects::NO_MERGE,
            b"returns_twice" => self.added |= Effects::RETURNS_TWICE,
            b"noreturn" => self.never_returns = true,
            b"noinline" => self.traits |= FunctionTraits::NO_INLINE,
            b"alwaysinline" => self.traits |= FunctionTraits::ALWAYS_INLINE,
            b"optnone" => self.traits |= FunctionTraits::NO_OPTIMIZE,
            b"naked" => self.traits |= FunctionTraits::NO_OPTIMIZE | FunctionTraits::NEEDS_OWN_FRAME,
            b"presplitcoroutine" => self.traits |= FunctionTraits::COROUTINE | FunctionTraits::NEEDS_OWN_FRAME,
            _ if word.starts_with(b"sanitize_") => self.traits |= FunctionTraits::SANITIZED,
            b"mustprogress" => self.traits |= FunctionTraits::MUST_PROGRESS,
            b"null_pointer_is_valid" => self.traits |= FunctionTraits::NULL_IS_VALID,
            b"strictfp" => self.traits |= FunctionTraits::STRICT_FLOATS,
            b"denormal_fpenv" => self.traits |= FunctionTraits::FLUSHES_DENORMALS,
            _ => return false,
        }
        true
    }

    fn read_string(&mut self, lexer: &mut Lexer<'_>) -> Parsed<()> {
        let key = lexer.string()?;
        let value = if lexer.eat_byte(b'=') { lexer.string()? } else { b"" };
        match (key, value) {
            (b"denormal-fp-math" | b"denormal-fp-math-f32", b"ieee" | b"ieee,ieee") => return Ok(()),
            (b"denormal-fp-math" | b"denormal-fp-math-f32", _) | (b"nvptx-f32ftz", b"true") => {
                self.traits |= FunctionTraits::FLUSHES_DENORMALS;
            }
            (b"null-pointer-is-valid", b"true") => {
                self.traits |= FunctionTraits::NULL_IS_VALID;
                self.restrict_inlining(b"null_pointer_is_valid", b"");
            }
            (b"no-jump-tables", b"true") => self.traits |= FunctionTraits::NO_JUMP_TABLES,
            (b"coroutine.presplit", _) => self.traits |= FunctionTraits::COROUTINE | FunctionTraits::NEEDS_OWN_FRAME,
            // Each of these has code added at its entry or exit, or may be replaced when it is loaded.
            (b"thunk" | b"instrument-function-entry" | b"instrument-function-exit" | b"loader-replaceable", _)
            | (b"aarch64_pstate_sm_body" | b"aarch64_new_za" | b"aarch64_new_zt0", _) => {
                self.traits |= FunctionTraits::NEEDS_OWN_FRAME;
            }
            _ => {}
        }
        self.restrict_inlining(key, value);
        Ok(())
    }
}

/// The effects that `(argmem: read, ...)` allows. A location that is not known here may be any memory.
fn read_memory(lexer: &mut Lexer<'_>) -> Parsed<Effects> {
    let access = |lexer: &mut Lexer<'_>| {
        let start = *lexer;
        match lexer.word() {
            b"none" => Ok(Effects::empty()),
            b"read" => Ok(Effects::READS),
            b"write" => Ok(Effects::WRITES),
            b"readwrite" => Ok(Effects::MEMORY),
            _ => Err(start.expected("`none`, `read`, `write` or `readwrite`")),
        }
    };
    let mut allowed = Effects::empty();
    lexer.expect_byte(b'(')?;
    loop {
        let mut ahead = *lexer;
        let location = ahead.word();
        if ahead.eat_byte(b':') {
            *lexer = ahead;
            let access = access(lexer)?;
            allowed = match location {
                b"argmem" => (allowed - ARGUMENTS) | (access & ARGUMENTS),
                b"errnomem" => allowed | (access & OTHER_MEMORY),
                _ if location == b"inaccessiblemem" || location.starts_with(b"target_mem") => {
                    allowed | (access & HIDDEN)
                }
                _ => allowed | access,
            };
        } else {
            allowed = access(lexer)?;
        }
        if !lexer.eat_byte(b',') {
            return lexer.expect_byte(b')').map(|()| allowed);
        }
    }
}

/// Adds what the callee declares to what a call says, except where the call does more, as through a bundle.
pub fn merge_facts(facts: &mut ValueFacts, declared: &ValueFacts, beyond_callee: Effects) {
    let mut attributes = declared.attributes;
    if beyond_callee.reads() {
        attributes -= Attributes::NOT_READ;
    }
    if beyond_callee.writes() {
        attributes -= Attributes::NOT_WRITTEN;
    }
    facts.attributes |= attributes;
    facts.dereferenceable = facts.dereferenceable.max(declared.dereferenceable);
    facts.alignment = facts.alignment.max(declared.alignment);
    facts.by_value = facts.by_value.or(declared.by_value);
}

/// What a run of an argument's attributes came to. Places count from its start.
#[derive(Clone, Copy, Debug)]
pub struct KnownAttributes {
    facts: ValueFacts,
    /// From the end of its last token to the start of the next.
    gap: Span,
    range: Option<Span>,
}

impl Parser<'_> {
    /// Takes `#7`, if that is next. LLVM reads a group that is not defined as empty.
    #[inline]
    pub fn attribute_group(&mut self) -> Option<FunctionFacts> {
        let lexer = &mut self.lexer;
        let (number, end) = if lexer.peek() == b'#' { lexer.digits(lexer.at + 1)? } else { return None };
        lexer.finish_token(end);
        Some(self.tables.groups.get(&number).copied().unwrap_or_default())
    }

    /// The attributes after a call's arguments. Nothing marks their end but the start of something else.
    #[inline]
    pub fn call_attributes(&mut self) -> Parsed<FunctionFacts> {
        let mut facts = FunctionFacts::default();
        loop {
            if let Some(group) = self.attribute_group() {
                facts.merge(group);
                continue;
            }
            let (mut ahead, first) = (self.lexer, self.lexer.peek());
            let may_be_one = match ahead.peek_word() {
                b"" => first == b'"',
                word => first.is_ascii_lowercase() && word != b"to" && !is_opcode(word),
            };
            if !may_be_one || (ahead.skip_token().is_ok() && ahead.peek() == b':') {
                return Ok(facts);
            }
            let before = self.lexer;
            if !facts.read(&mut self.lexer)? && before.starts_line() && !self.lexer.starts_line() {
                // More likely a misspelled instruction than an attribute.
                self.lexer = before;
                return Ok(facts);
            }
        }
    }

    /// The attributes between an argument's type and its value.
    #[inline]
    pub fn argument_attributes(&mut self) -> Parsed<ValueFacts> {
        match *self.lexer.rest() {
            [b'n', b'o', b'u', b'n', b'd', b'e', b'f', b' ', b'%' | b'@' | b'0'..=b'9', ..] => {
                self.lexer.finish_token(self.lexer.at + "noundef".len());
                Ok(ValueFacts { attributes: Attributes::NO_UNDEF, ..ValueFacts::default() })
            }
            [b'a'..=b'z' | b'"', ..] => self.cached_attributes(),
            _ => Ok(ValueFacts::default()),
        }
    }

    /// A front end has few different runs of attributes, so each is parsed once. The key goes up to the next name.
    fn cached_attributes(&mut self) -> Parsed<ValueFacts> {
        const LONGEST_KEY: usize = 192;
        let (start, rest) = (self.lexer.at, self.lexer.rest());
        let rest = &rest[..rest.len().min(LONGEST_KEY)];
        let length =
            find(rest, 0, |window| window.places_of(b'%').or(window.places_of(b'@')).or(window.places_of(b'\n')));
        if !matches!(rest.get(length), Some(b'%' | b'@')) {
            return self.parse_attributes();
        }
        let moved = |span: Span, by: u32| Span { start: span.start.wrapping_add(by), end: span.end.wrapping_add(by) };
        let key = &rest[..=length];
        if let Some(KnownAttributes { facts, gap, range }) = self.caches.attributes.get(key, ()) {
            (self.lexer.end, self.lexer.at) = (start + gap.start as usize, start + gap.end as usize);
            self.range = range.map_or(self.range, |range| moved(range, start as u32));
            return Ok(facts);
        }
        let (earlier_range, facts) = (self.range, self.parse_attributes()?);
        if (start + 1..=start + length).contains(&self.lexer.at) {
            let back = (start as u32).wrapping_neg();
            let gap = moved(Span::new(self.lexer.end, self.lexer.at), back);
            let range = (self.range != earlier_range).then(|| moved(self.range, back));
            self.caches.attributes.insert(key, (), KnownAttributes { facts, gap, range });
        }
        Ok(facts)
    }

    fn parse_attributes(&mut self) -> Parsed<ValueFacts> {
        let mut facts = ValueFacts::default();
        while self.lexer.peek().is_ascii_lowercase() || self.lexer.peek() == b'"' {
            if self.lexer.eat("noundef") {
                facts.attributes |= Attributes::NO_UNDEF;
            } else if starts_constant(self.lexer.peek_word()) {
                break;
            } else {
                self.value_attribute(&mut facts)?;
            }
        }
        Ok(facts)
    }

    /// Whether a calling convention, an attribute or the like stands before the next type.
    #[inline]
    pub fn is_before_type(&self) -> bool {
        let first = self.lexer.peek();
        first == b'"' || (first.is_ascii_lowercase() && !starts_type(self.lexer.peek_word()))
    }

    /// Takes one attribute of a parameter or a result, or any other keyword.
    pub fn value_attribute(&mut self, facts: &mut ValueFacts) -> Parsed<()> {
        if self.lexer.peek() == b'"' {
            return FunctionFacts::default().read_string(&mut self.lexer);
        }
        facts.attributes |= match self.lexer.word() {
            b"noundef" => Attributes::NO_UNDEF,
            b"noalias" => Attributes::NO_ALIAS,
            b"nocapture" => Attributes::NO_CAPTURE,
            b"readonly" => Attributes::NOT_WRITTEN,
            b"writeonly" => Attributes::NOT_READ,
            b"readnone" => Attributes::NOT_WRITTEN | Attributes::NOT_READ,
            b"nonnull" => Attributes::NON_NULL | Attributes::MAY_BECOME_POISON,
            b"nofpclass" => Attributes::MAY_BECOME_POISON,
            b"range" => {
                let start = self.lexer.at;
                facts.attributes |= Attributes::MAY_BECOME_POISON;
                return self.lexer.skip_group().map(|()| self.range = self.lexer.span_from(start));
            }
            b"inreg" => Attributes::IN_REGISTER,
            b"returned" => Attributes::RETURNED,
            b"immarg" => Attributes::IMMEDIATE,
            b"swifterror" | b"inalloca" | b"preallocated" => Attributes::SPECIAL,
            b"writable" => Attributes::WRITABLE,
            b"dead_on_unwind" => Attributes::DEAD_ON_UNWIND,
            // With a size it covers only a part.
            b"dead_on_return" if self.lexer.peek() != b'(' => Attributes::DEAD_ON_RETURN,
            b"dereferenceable_or_null" => Attributes::NO_UNDEF,
            b"captures" => {
                let mut ahead = self.lexer;
                let is_none = ahead.eat_byte(b'(') && ahead.eat("none") && ahead.eat_byte(b')');
                if is_none { Attributes::NO_CAPTURE } else { Attributes::empty() }
            }
            b"cc" => return self.lexer.number::<u32>().map(drop),
            b"align" => {
                let has_parentheses = self.lexer.eat_byte(b'(');
                facts.alignment = NonZeroU64::new(self.alignment()?);
                facts.attributes |= Attributes::MAY_BECOME_POISON;
                return if has_parentheses { self.lexer.expect_byte(b')') } else { Ok(()) };
            }
            b"dereferenceable" => {
                self.lexer.expect_byte(b'(')?;
                facts.dereferenceable = self.lexer.number()?;
                facts.attributes |= Attributes::NO_UNDEF;
                return self.lexer.expect_byte(b')');
            }
            word @ (b"byval" | b"sret" | b"byref") => {
                self.lexer.expect_byte(b'(')?;
                let ty = self.ty()?;
                facts.by_value = facts.by_value.or((word == b"byval").then_some(ty));
                facts.dereferenceable =
                    facts.dereferenceable.max(self.pool.layout(ty).map_or(0, |layout| layout.size()));
                return self.lexer.expect_byte(b')');
            }
            _ => Attributes::empty(),
        };
        if self.lexer.peek() == b'(' { self.lexer.skip_group() } else { Ok(()) }
    }

    /// The number after `align`.
    #[inline(always)]
    pub fn alignment(&mut self) -> Parsed<u64> {
        let start = self.lexer;
        match self.lexer.number::<u64>()? {
            bytes if bytes.is_power_of_two() && bytes <= 1 << 32 => Ok(bytes),
            _ => Err(start.error("an alignment must be a power of two, and at most 2^32")),
        }
    }
}
