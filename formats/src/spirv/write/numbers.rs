//! Gives every id its number, and turns words into bytes.

use super::{Piece, too_many_ids};
use crate::WriteError;
use crate::spirv::MAX_BOUND;
use crate::spirv::word::{Role, Word};

/// Marks an entry of the table that was given a number. No number has this bit.
const DEFINED: u32 = 1 << 31;

/// The id that each word is written as.
pub(super) struct Numbers {
    /// The numbers of each role up to `Role::Local` by value. Then come a defined zero for literals and fresh ids, and
    /// an entry that is not defined for holes.
    table: Vec<u32>,
    /// Where each role starts in the table.
    starts: [usize; Role::COUNT],
    /// By piece.
    pub first_fresh: Vec<u32>,
    pub bound: u32,
}

/// How the words of one role become numbers.
#[repr(align(16))]
struct Rule {
    start: u32,
    /// All ones if the value is an index into the table, and zero if it is added to the result.
    index_mask: u32,
    added: u32,
}

impl Numbers {
    /// Continues the numbers of declarations, which are below `bound`, with the results of the pieces.
    pub fn new(
        declared: [Vec<u32>; Role::DECLARED],
        bound: u32,
        locals: usize,
        pieces: &[Piece],
    ) -> Result<Self, WriteError> {
        if bound as usize + pieces.iter().map(|piece| piece.results.len()).sum::<usize>() > MAX_BOUND as usize {
            return Err(too_many_ids());
        }
        let first_local: usize = declared.iter().map(Vec::len).sum();
        let end = first_local + locals;
        u32::try_from(end + 2).map_err(|_| too_many_ids())?;
        let (mut table, mut starts) = (vec![0; end + 2], [end; Role::COUNT]);
        (starts[0], starts[Role::Hole as usize], table[end]) = (0, end + 1, DEFINED);
        for (role, numbers) in declared.iter().enumerate() {
            starts[role + 1] = starts[role] + numbers.len();
            for (entry, &number) in table[starts[role]..].iter_mut().zip(numbers) {
                *entry = if number == 0 { 0 } else { number | DEFINED };
            }
        }
        let mut numbers = Self { table, starts, first_fresh: Vec::with_capacity(pieces.len()), bound };
        pieces.iter().for_each(|piece| numbers.add(piece));
        Ok(numbers)
    }

    fn add(&mut self, piece: &Piece) {
        let first = self.bound;
        for (number, &result) in (first..).zip(&piece.results).filter(|(_, result)| result.role == Role::Local) {
            self.set(result, number);
        }
        for renamed in &piece.renamed {
            self.set(renamed.of.into(), self.of(renamed.result, first));
        }
        self.first_fresh.push(first);
        self.bound += piece.results.len() as u32;
    }

    #[inline]
    fn set(&mut self, word: Word, number: u32) {
        self.table[self.starts[word.role as usize] + word.value() as usize] = number | DEFINED;
    }

    fn of(&self, word: Word, first_fresh: u32) -> u32 {
        match word.role {
            Role::Fresh => first_fresh + word.value(),
            role => self.table[self.starts[role as usize] + word.value() as usize],
        }
    }

    pub fn encode(&self, words: &[Word], first_fresh: u32, is_big_endian: bool) -> Result<Vec<u8>, WriteError> {
        // Roles follow no pattern that a processor could predict, so they choose numbers instead of branches.
        let mut rules = self.starts.map(|start| Rule { start: start as u32, index_mask: 0, added: DEFINED });
        rules[..=Role::Local as usize].iter_mut().for_each(|rule| rule.index_mask = u32::MAX);
        rules[Role::Fresh as usize].added |= first_fresh;
        let (table, mut common_bits) = (&self.table[..], DEFINED);
        let encode = |word: &Word| {
            let rule = &rules[word.role as usize];
            let index = word.value() & rule.index_mask;
            let entry = table[(rule.start + index) as usize];
            common_bits &= entry;
            // Adding `DEFINED` a second time takes it away.
            entry.wrapping_add(word.value() ^ index).wrapping_add(rule.added).to_le_bytes()
        };
        let mut encoded: Vec<[u8; 4]> = words.iter().map(encode).collect();
        if common_bits == 0 {
            return Err(WriteError("an instruction uses something that is not defined".into()));
        }
        if is_big_endian {
            encoded.iter_mut().for_each(|word| word.reverse());
        }
        Ok(encoded.into_flattened())
    }
}
