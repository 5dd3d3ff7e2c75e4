//! What must be looked at again while one cycle is solved, and who to tell when a number changes.

use super::order::Rank;
use kernmill_engine::{Column, Id, IdSet, entity};
use roaring::RoaringBitmap;
use smallvec::SmallVec;
use std::ops::Range;

/// A dense set of ranks under summaries, so that a sweep that finds little costs little.
#[derive(Debug, Default)]
pub(super) struct Touched {
    /// Each level has a bit for every word of the one before it that is not empty, and for some that were not.
    levels: [IdSet<Rank>; Self::LEVELS],
}

impl Touched {
    const LEVELS: usize = 4;
    const WORD: usize = 64;

    pub fn new(bound: usize) -> Self {
        Self { levels: std::array::from_fn(|level| IdSet::new(bound.div_ceil(Self::WORD.pow(level as u32)))) }
    }

    #[inline]
    pub fn insert(&mut self, rank: Rank) {
        let mut index = rank.index();
        for level in &mut self.levels {
            if !level.insert(Rank::new(index)) {
                break;
            }
            index /= Self::WORD;
        }
    }

    pub fn insert_all(&mut self, ranks: Range<usize>) {
        ranks.for_each(|index| self.insert(Rank::new(index)));
    }

    /// Removes the lowest member from that index on.
    #[inline]
    pub fn take_from(&mut self, mut index: usize) -> Option<Rank> {
        let mut level = 0;
        loop {
            let (word, is_top) = (index / Self::WORD, level + 1 == Self::LEVELS);
            match self.levels[level].first_in(index..if is_top { usize::MAX } else { (word + 1) * Self::WORD }) {
                Some(rank) if level == 0 => return self.levels[0].remove(rank).then_some(rank),
                Some(found) => (level, index) = (level - 1, found.index() * Self::WORD),
                None if is_top => return None,
                None => {
                    if index.is_multiple_of(Self::WORD) {
                        self.levels[level + 1].remove(Rank::new(word));
                    }
                    (level, index) = (level + 1, word + 1);
                }
            }
        }
    }
}

entity! {
    struct Link = "link";
}

/// For each node of the cycle, those that have read its number since it last changed. They are noted as they read, so
/// operands, facts, memory and whatever the simplifier looks through are all covered, and no use lists are built.
#[derive(Debug, Default)]
pub(super) struct Readers {
    first_rank: usize,
    latest: Vec<Option<Link>>,
    links: Column<Link, (Rank, Option<Link>)>,
}

impl Readers {
    pub fn reset(&mut self, ranks: Range<usize>) {
        self.first_rank = ranks.start;
        self.latest.clear();
        self.latest.resize(ranks.len(), None);
        self.links.values_mut().clear();
    }

    #[inline]
    pub fn add(&mut self, read: Rank, reader: Rank) {
        let latest = &mut self.latest[read.index() - self.first_rank];
        if latest.is_none_or(|link| self.links[link].0 != reader) {
            *latest = Some(self.links.push((reader, *latest)));
        }
    }

    #[inline]
    pub fn notify(&mut self, read: Rank, touched: &mut Touched) {
        let latest = self.latest[read.index() - self.first_rank].take();
        std::iter::successors(latest, |&link| self.links[link].1).for_each(|link| touched.insert(self.links[link].0));
    }
}

/// The members of a class besides its leader.
#[derive(Debug)]
pub(super) enum Followers {
    Few(SmallVec<[Rank; 6]>),
    Many(RoaringBitmap),
}

impl Default for Followers {
    fn default() -> Self {
        Self::Few(SmallVec::new())
    }
}

impl Followers {
    /// Up to here a search through a list is no slower than a roaring set.
    const FEW: usize = 32;

    pub fn insert(&mut self, rank: Rank) {
        match self {
            Self::Few(ranks) if ranks.contains(&rank) => {}
            Self::Few(ranks) if ranks.len() < Self::FEW => ranks.push(rank),
            Self::Few(ranks) => *self = Self::Many(ranks.iter().chain([&rank]).map(|r| r.index() as u32).collect()),
            Self::Many(ranks) => drop(ranks.insert(rank.index() as u32)),
        }
    }

    pub fn remove(&mut self, rank: Rank) {
        match self {
            Self::Few(ranks) => ranks.retain(|member| *member != rank),
            Self::Many(ranks) => drop(ranks.remove(rank.index() as u32)),
        }
    }

    pub fn notify(self, touched: &mut Touched) {
        match self {
            Self::Few(ranks) => ranks.into_iter().for_each(|rank| touched.insert(rank)),
            Self::Many(ranks) => ranks.into_iter().for_each(|index| touched.insert(Rank::at(index))),
        }
    }
}
