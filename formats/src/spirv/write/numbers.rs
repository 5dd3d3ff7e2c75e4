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

/// How the words of one role become numbers.
struct Rule {
    start: usize,
    /// All ones if the value is an index into the table, and zero if it is added to the result.
    index_mask: u32,
    added: u32,
    /// All ones if the result may be zero.
    literal_mask: u32,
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

    fn of(&self, word: Word, first_fresh: u32) -> u32 {
        match word.role {
            Role::Fresh => first_fresh + word.value(),
            role => self.table[self.starts[role as usize] + word.value() as usize],
        }
    }

    pub fn encode(&self, words: &[Word], first_fresh: u32, is_big_endian: bool) -> Result<Vec<u8>, WriteError> {
        // Roles follow no pattern that a processor could predict, so they choose numbers instead of branches.
        let mut rules = self.starts.map(|start| Rule { start, index_mask: 0, added: 0, literal_mask: 0 });
        rules[..=Role::Local as usize].iter_mut().for_each(|rule| rule.index_mask = u32::MAX);
        rules[Role::Fresh as usize].added = first_fresh;
        rules[Role::Literal as usize].literal_mask = u32::MAX;
        let (mut encoded, mut least) = (vec![[0; 4]; words.len()], u32::MAX);
        for (word, bytes) in words.iter().zip(&mut encoded) {
            let rule = &rules[word.role as usize];
            let index = word.value() & rule.index_mask;
            let number = self.table[rule.start + index as usize] + (word.value() ^ index) + rule.added;
            least = least.min(number | rule.literal_mask);
            *bytes = number.to_le_bytes();
        }
        if least == 0 {
            return Err(WriteError("an instruction uses something that is not defined".into()));
        }
        if is_big_endian {
            encoded.iter_mut().for_each(|word| word.reverse());
        }
        Ok(encoded.into_flattened())
    }
}
