//! Dense bitsets that share the words they have in common.
//!
//! The live sets of neighbouring blocks differ in a few values, however many they hold. So a set is a tree over 64-bit
//! words, a change copies only the path to its word, and a union skips the subtrees that both sides share.

use kernmill_engine::{Column, Id, entity};
use rustc_hash::FxHashMap;

const FAN: usize = 8;
const WORD: usize = 64;

entity! {
    /// A word at height 0, and a branch at any other.
    pub struct Node = "node";
}

/// `None` is the empty set.
pub type Set = Option<Node>;

/// Holds all the sets. The functions here recurse once per level, and 32-bit members need at most nine.
#[derive(Clone, Debug, Default)]
pub struct Sets {
    height: u32,
    words: Column<Node, u64>,
    branches: Column<Node, [Set; FAN]>,
    unions: FxHashMap<(Node, Node), Node>,
}

/// The members under a node of that height.
fn span(height: u32) -> usize {
    WORD << (FAN.ilog2() * height)
}

/// Which child of a branch holds the member, where its children have that height.
#[inline]
fn child_of(member: u32, height: u32) -> usize {
    (member as usize >> (WORD.ilog2() + FAN.ilog2() * height)) % FAN
}

impl Sets {
    /// For members below the bound.
    pub fn new(bound: usize) -> Self {
        Self { height: (0..).find(|&height| span(height) >= bound).unwrap_or(0), ..Self::default() }
    }

    /// The nodes made so far.
    pub fn size(&self) -> usize {
        self.words.len() + self.branches.len() + self.unions.len()
    }

    /// Frees what only `union` needs.
    pub fn finish(&mut self) {
        self.unions = FxHashMap::default();
    }

    #[inline]
    pub fn contains(&self, mut set: Set, member: u32) -> bool {
        for height in (0..self.height).rev() {
            let Some(node) = set else { return false };
            set = self.branches[node][child_of(member, height)];
        }
        set.is_some_and(|node| self.words[node] >> (member as usize % WORD) & 1 != 0)
    }

    /// The set with each member added or removed as its flag says. The changes are sorted by member.
    pub fn changed(&mut self, set: Set, changes: &[(u32, bool)]) -> Set {
        if changes.is_empty() { set } else { self.change(set, self.height, changes) }
    }

    fn change(&mut self, set: Set, height: u32, changes: &[(u32, bool)]) -> Set {
        if height == 0 {
            let old = set.map_or(0, |node| self.words[node]);
            let mut word = old;
            for &(member, is_in) in changes {
                let bit = 1 << (member as usize % WORD);
                word = if is_in { word | bit } else { word & !bit };
            }
            return if word == old { set } else { (word != 0).then(|| self.words.push(word)) };
        }
        let old = set.map_or([None; FAN], |node| self.branches[node]);
        let (mut children, child_of) = (old, |member| child_of(member, height - 1));
        for changes in changes.chunk_by(|first, second| child_of(first.0) == child_of(second.0)) {
            let child = child_of(changes[0].0);
            children[child] = self.change(children[child], height - 1, changes);
        }
        if children == old { set } else { (children != [None; FAN]).then(|| self.branches.push(children)) }
    }

    pub fn union(&mut self, first: Set, second: Set) -> Set {
        self.unite(first, second, self.height)
    }

    fn unite(&mut self, first: Set, second: Set, height: u32) -> Set {
        let (Some(ours), Some(theirs)) = (first, second) else { return first.or(second) };
        if ours == theirs {
            return first;
        }
        if height == 0 {
            return Some(match self.words[ours] | self.words[theirs] {
                word if word == self.words[ours] => ours,
                word if word == self.words[theirs] => theirs,
                word => self.words.push(word),
            });
        }
        // The root is seldom asked about twice, and the lowest branches are as quickly united again.
        let is_remembered = height > 1 && height < self.height;
        if is_remembered && let Some(&known) = self.unions.get(&(ours, theirs)) {
            return Some(known);
        }
        let (our_children, their_children) = (self.branches[ours], self.branches[theirs]);
        let mut united = our_children;
        for (ours, theirs) in united.iter_mut().zip(their_children) {
            if *ours != theirs && theirs.is_some() {
                *ours = self.unite(*ours, theirs, height - 1);
            }
        }
        let node = match united {
            children if children == our_children => ours,
            children if children == their_children => theirs,
            children => self.branches.push(children),
        };
        if is_remembered {
            self.unions.insert((ours, theirs), node);
        }
        Some(node)
    }

    /// In rising order.
    pub fn members(&self, set: Set) -> impl Iterator<Item = usize> + '_ {
        let mut pending = Vec::from_iter(set.map(|root| (root, self.height, 0)));
        let next_word = move || loop {
            let (node, height, first) = pending.pop()?;
            if height == 0 {
                return Some(bits(self.words[node]).map(move |bit| first + bit));
            }
            for (child, set) in self.branches[node].iter().enumerate().rev() {
                pending.extend(set.map(|node| (node, height - 1, first + child * span(height - 1))));
            }
        };
        std::iter::from_fn(next_word).flatten()
    }
}

fn bits(word: u64) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
    rest.take_while(|&word| word != 0).map(|word| word.trailing_zeros() as usize)
}

/// The sum of the members' weights in any set. Each node is summed once.
pub struct Sums<'a, W> {
    sets: &'a Sets,
    weights: Vec<W>,
    /// For words, and for branches.
    known: [Vec<Option<W>>; 2],
}

impl<'a, W: Copy + Default + std::ops::Add<Output = W>> Sums<'a, W> {
    pub fn new(sets: &'a Sets, weights: Vec<W>) -> Self {
        Self { sets, weights, known: [vec![None; sets.words.len()], vec![None; sets.branches.len()]] }
    }

    pub fn of(&mut self, set: Set) -> W {
        self.sum(set, self.sets.height, 0)
    }

    #[inline]
    fn sum(&mut self, set: Set, height: u32, first: usize) -> W {
        let Some(node) = set else { return W::default() };
        self.known[usize::from(height > 0)][node.index()].unwrap_or_else(|| self.add_up(node, height, first))
    }

    #[inline(never)]
    fn add_up(&mut self, node: Node, height: u32, first: usize) -> W {
        let mut sum = W::default();
        if height == 0 {
            for bit in bits(self.sets.words[node]) {
                sum = sum + self.weights[first + bit];
            }
        } else {
            for (child, set) in self.sets.branches[node].into_iter().enumerate() {
                sum = sum + self.sum(set, height - 1, first + child * span(height - 1));
            }
        }
        self.known[usize::from(height > 0)][node.index()] = Some(sum);
        sum
    }
}
