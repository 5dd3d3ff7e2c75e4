//! The state of one worker of the reader. The other modules of the reader add its methods.

use super::Tables;
use super::attributes::KnownAttributes;
use super::calls::CallKey;
use super::scope::Scope;
use super::types::Definition;
use crate::llvm::keywords::allowed_flags;
use crate::llvm::lexer::{Lexer, Span};
use crate::llvm::metadata::NodeId;
use crate::llvm::names::{Ident, NameTable, TextCache};
use crate::llvm::syntax::Syntax;
use kernmill_engine::{
    Block, Const, Draft, Flags, FunctionTraits, Global, Notes, Op, Payload, Pool, Renumbering, Type, Value, ValueFacts,
};
use std::borrow::{Borrow, BorrowMut};
use std::hash::{BuildHasher, Hash};

/// What a job saw that concerns the whole module.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The function, the label and the place of each `blockaddress`.
    pub block_addresses: Vec<(Global, Ident, usize)>,
    /// The blocks of the functions that a `blockaddress` outside bodies names.
    pub labels: Vec<(Global, NameTable<Block>)>,
    /// Globals that were named before their types were known, each with the type given and the place.
    pub unchecked_addresses: Vec<(Global, Type, usize)>,
    /// Functions that call an intrinsic that looks at their frame.
    pub frame_users: Vec<Global>,
    /// Globals that text names in which passes cannot look.
    pub pinned: Vec<Global>,
    pub has_splats: bool,
}

impl Findings {
    /// Adds those of a job whose pool was absorbed.
    pub fn merge(&mut self, job: Self, moved: &Renumbering) {
        self.block_addresses.extend(job.block_addresses);
        self.unchecked_addresses.extend(job.unchecked_addresses.iter().map(|&(it, ty, at)| (it, moved.ty(ty), at)));
        self.labels.extend(job.labels);
        self.frame_users.extend(job.frame_users);
        self.pinned.extend(job.pinned);
        self.has_splats |= job.has_splats;
    }

    /// For the module's own pool.
    pub fn mark_globals(&self, pool: &mut Pool) {
        self.pinned.iter().for_each(|&global| pool.globals_mut()[global].is_pinned = true);
        self.frame_users.iter().for_each(|&it| pool.globals_mut()[it].traits |= FunctionTraits::NEEDS_OWN_FRAME);
    }
}

/// Remembers the latest value for each of a few slots, in front of a slower table.
pub struct Recent<K, T>(Box<[Option<(K, T)>; 256]>);

impl<K: Copy, T: Copy> Default for Recent<K, T> {
    fn default() -> Self {
        Self(Box::new([None; 256]))
    }
}

impl<K: Copy + Eq + Hash, T: Copy> Recent<K, T> {
    #[inline(always)]
    fn slot(key: K) -> usize {
        usize::from(rustc_hash::FxBuildHasher.hash_one(key) as u8)
    }

    #[inline(always)]
    pub fn get(&self, key: K) -> Option<T> {
        self.0[Self::slot(key)].filter(|&(known, _)| known == key).map(|(_, value)| value)
    }

    pub fn insert(&mut self, key: K, value: T) {
        self.0[Self::slot(key)] = Some((key, value));
    }

    #[inline(always)]
    pub fn get_or(&mut self, key: K, make: impl FnOnce() -> T) -> T {
        self.get(key).unwrap_or_else(|| {
            let value = make();
            self.insert(key, value);
            value
        })
    }
}

#[derive(Default)]
pub struct Caches {
    pub ints: Recent<(Type, i64), Const>,
    pub vectors: Recent<(Type, u32), Type>,
    pub arrays: Recent<(Type, u64), Type>,
    pub type_payloads: Recent<Type, Payload>,
    pub parameters: Recent<ValueFacts, Payload>,
    pub attributes: TextCache<(), KnownAttributes>,
    /// For instructions whose only note is a `!tbaa`.
    pub tags: Recent<NodeId, Notes>,
    pub calls: TextCache<CallKey, (Op, Payload)>,
    /// By the type of the instruction and whether it is a terminator.
    pub notes: TextCache<(Type, bool), Notes>,
}

pub struct Parser<'a> {
    pub lexer: Lexer<'a>,
    /// The whole input, of which the lexer may see only the start.
    pub text: &'a [u8],
    pub syntax: &'a Syntax,
    pub tables: &'a Tables,
    /// A fork of the module's pool.
    pub pool: Pool,
    pub caches: Caches,
    pub findings: Findings,
    /// The named types, while they are being defined.
    pub definitions: Vec<Definition>,

    pub function: Global,
    pub draft: Draft,
    pub scope: Scope,
    /// Whether the last block still lacks its terminator.
    pub is_in_block: bool,

    /// The parts of the current instruction.
    pub operands: Vec<Value>,
    pub labels: Vec<Block>,
    pub template: Vec<u8>,
    /// The parentheses of the latest `range` attribute, until they are taken.
    pub range: Span,
}

impl Borrow<Pool> for Parser<'_> {
    fn borrow(&self) -> &Pool {
        &self.pool
    }
}

impl BorrowMut<Pool> for Parser<'_> {
    fn borrow_mut(&mut self) -> &mut Pool {
        &mut self.pool
    }
}

impl<'a> Parser<'a> {
    pub fn new(syntax: &'a Syntax, pool: Pool) -> Self {
        Self {
            lexer: Lexer::new(&[], 0),
            text: &syntax.source,
            syntax,
            tables: &syntax.tables,
            pool,
            caches: Caches::default(),
            findings: Findings::default(),
            definitions: Vec::new(),
            function: Global::at(0),
            draft: Draft::default(),
            scope: Scope::default(),
            is_in_block: false,
            operands: Vec::new(),
            labels: Vec::new(),
            template: Vec::new(),
            range: Span::default(),
        }
    }

    #[inline]
    pub fn type_payload(&mut self, ty: Type) -> Payload {
        self.caches.type_payloads.get_or(ty, || self.pool.type_payload(ty))
    }

    /// Takes the flags that such an instruction can have.
    #[inline]
    pub fn flags(&mut self, op: Op) -> Flags {
        let (allowed, mut flags) = (allowed_flags(op), Flags::empty());
        loop {
            let lexer = &mut self.lexer;
            let before = *lexer;
            let flag = match lexer.peek() {
                b'i' if lexer.eat("inbounds") => Flags::IN_BOUNDS | Flags::NO_SIGNED_WRAP,
                b'n' if op == Op::Offset && lexer.eat("nusw") => Flags::NO_SIGNED_WRAP,
                b'n' if lexer.eat("nsw") => Flags::NO_SIGNED_WRAP,
                b'n' if lexer.eat("nuw") => Flags::NO_UNSIGNED_WRAP,
                b'n' if lexer.eat("nneg") => Flags::NON_NEGATIVE,
                b'n' if lexer.eat("nnan") => Flags::NO_NANS,
                b'n' if lexer.eat("ninf") => Flags::NO_INFINITIES,
                b'n' if lexer.eat("nsz") => Flags::NO_SIGNED_ZEROS,
                b'e' if lexer.eat("exact") => Flags::EXACT,
                b'd' if lexer.eat("disjoint") => Flags::DISJOINT,
                b's' if lexer.eat("samesign") => Flags::SAME_SIGN,
                b'f' if lexer.eat("fast") => Flags::FAST_MATH,
                b'r' if lexer.eat("reassoc") => Flags::REASSOCIATE,
                b'c' if lexer.eat("contract") => Flags::CONTRACT,
                b'a' if lexer.eat("arcp") => Flags::RECIPROCAL,
                b'a' if lexer.eat("afn") => Flags::APPROXIMATE,
                _ => return flags,
            };
            if !allowed.contains(flag) {
                *lexer = before;
                return flags;
            }
            flags |= flag;
        }
    }
}
