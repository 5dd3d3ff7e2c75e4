//! Gives every id its number, and turns words into bytes.

use super::{Piece, too_many_ids};
use crate::WriteError;
use crate::spirv::MAX_BOUND;
use crate::spirv::word::{Role, Word};

/// The id that each word is written as, or zero if nothing defines it.
pub(super) struct Numbers {
    /// The numbers of each role up to `Role::Local` by value, and then one zero for the other roles.
    table: Vec<u32>,
    /// Where each role starts in the table.
    starts: [usize; Role::COUNT],
    /// By piece.
    pub first_fresh: Vec<u32>,
    pub bound: u32,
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
        let (mut table, mut starts) = (vec![0; first_local + locals + 1], [first_local + locals; Role::COUNT]);
        starts[0] = 0;
        for (role, numbers) in declared.iter().enumerate() {
            starts[role + 1] = starts[role] + numbers.len();
            table[starts[role]..starts[role + 1]].copy_from_slice(numbers);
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
        self.table[self.starts[word.role as usize] + word.value() as usize] = number;
    }

    /// Roles follow no pattern that a processor could predict, so this does not branch on them.
    #[inline]
    fn of(&self, word: Word, first_fresh: u32) -> u32 {
        let index = word.value() * u32::from(word.role as u8 <= Role::Local as u8);
        let base = self.table[self.starts[word.role as usize] + index as usize];
        base + (word.value() - index) + first_fresh * u32::from(word.role == Role::Fresh)
    }

    pub fn encode(&self, words: &[Word], first_fresh: u32, is_big_endian: bool) -> Result<Vec<u8>, WriteError> {
        let mut is_complete = true;
        let encode = |&word: &Word| {
            let number = self.of(word, first_fresh);
            is_complete &= (number != 0) | (word.role == Role::Literal);
            number.to_le_bytes()
        };
        let mut encoded: Vec<[u8; 4]> = words.iter().map(encode).collect();
        if !is_complete {
            return Err(WriteError("an instruction uses something that is not defined".into()));
        }
        if is_big_endian {
            encoded.iter_mut().for_each(|word| word.reverse());
        }
        Ok(encoded.into_flattened())
    }
}
