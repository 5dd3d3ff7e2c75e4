//! Hash-consed expressions over numbers. Each is a congruence class, and has a leader while it has members.
//!
//! An expression hangs on its newest operand, which was most likely numbered a moment ago and has few other users. So
//! most searches hash nothing and stay in the cache, however large the function is. The rest go to a hash table.

use hashbrown::HashTable;
use kernmill_engine::{Column, Id, Inst, Notes, Op, Payload, Type, Value, entity};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// How many expressions hang on one operand.
const MOST_HUNG: usize = 4;

entity! {
    pub struct Class = "class";
}

/// All of an expression but its operands. Flags are no part of it: they are intersected when members merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Head {
    pub op: Op,
    pub ty: Type,
    pub payload: Payload,
    pub notes: Notes,
    /// For what depends on its place: the instruction that ends the stretch in which it means the same.
    pub scope: Option<Inst>,
}

impl Head {
    pub fn new(op: Op, ty: Type) -> Self {
        Self { op, ty, payload: Payload::NONE, notes: Notes::NONE, scope: None }
    }
}

#[derive(Clone, Copy, Debug)]
struct Expression {
    head: Head,
    /// Its operands start where those of the one before it end.
    end: u32,
    /// The next that hangs on the same operand.
    next: Option<Class>,
    leader: Option<Inst>,
}

const _: () = assert!(size_of::<Expression>() == 32);

#[derive(Debug)]
pub(super) struct Classes {
    expressions: Column<Class, Expression>,
    operands: Vec<Value>,
    hung: Column<Inst, Option<Class>>,
    /// Each with its hash, so that growing reads no expression.
    others: HashTable<(u32, Class)>,
}

impl Classes {
    pub fn new(node_bound: usize, expected: usize) -> Self {
        let mut expressions = Column::with_capacity(expected + 1);
        // It gives the first real one its start.
        expressions.push(Expression { head: Head::new(Op::Removed, Type::VOID), end: 0, next: None, leader: None });
        let (operands, hung) = (Vec::with_capacity(expected * 2), Column::filled(node_bound, None));
        Self { expressions, operands, hung, others: HashTable::new() }
    }

    #[inline]
    pub fn intern(&mut self, head: Head, operands: &[Value]) -> Class {
        let Some(newest) = operands.iter().filter_map(|operand| operand.as_inst()).max() else {
            return self.intern_by_hash(head, operands);
        };
        let mut next = self.hung[newest];
        for _ in 0..MOST_HUNG {
            let Some(class) = next else {
                let class = self.add(head, operands, self.hung[newest]);
                self.hung[newest] = Some(class);
                return class;
            };
            if self.is(class, head, operands) {
                return class;
            }
            next = self.expressions[class].next;
        }
        self.intern_by_hash(head, operands)
    }

    fn intern_by_hash(&mut self, head: Head, operands: &[Value]) -> Class {
        let hash = FxBuildHasher.hash_one((head, operands)) as u32;
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let known = self.others.find(spread(hash), |&(known, class)| known == hash && self.is(class, head, operands));
        known.map(|&(_, class)| class).unwrap_or_else(|| {
            let class = self.add(head, operands, None);
            self.others.insert_unique(spread(hash), (hash, class), |&(hash, _)| spread(hash));
            class
        })
    }

    #[inline]
    fn is(&self, class: Class, head: Head, operands: &[Value]) -> bool {
        let known = &self.expressions[class];
        let start = || self.expressions.values()[class.index() - 1].end as usize;
        known.head == head && self.operands[start()..known.end as usize].iter().eq(operands)
    }

    #[inline]
    fn add(&mut self, head: Head, operands: &[Value], next: Option<Class>) -> Class {
        self.operands.extend(operands.iter().copied());
        self.expressions.push(Expression { head, end: self.operands.len() as u32, next, leader: None })
    }

    #[inline]
    pub fn leader(&self, class: Class) -> Option<Inst> {
        self.expressions[class].leader
    }

    #[inline]
    pub fn set_leader(&mut self, class: Class, leader: Option<Inst>) {
        self.expressions[class].leader = leader;
    }
}
