//! Decorations of instructions. A note's syntax is a template of the decorating instruction without its target.
//!
//! `NonUniform` is not among them. See `Meaning::UniformDescriptors`.

use super::word::{Word, template};
use super::{Code, Decoration};
use crate::{Function, Inst, Meaning, Note, Pool};

/// `None` is a decoration that is not known.
pub fn meaning_of(decoration: Option<Decoration>) -> Meaning {
    use Decoration::*;
    match decoration {
        Some(RelaxedPrecision) => Meaning::Relaxed,
        Some(NoContraction) => Meaning::NoContraction,
        Some(Uniform | UniformId | NonUniform | NoSignedWrap | NoUnsignedWrap) => Meaning::Hint,
        Some(UserSemantic | UserTypeGOOGLE) => Meaning::Hint,
        Some(Alignment | AlignmentId | MaxByteOffset | MaxByteOffsetId | NonWritable | Restrict) => Meaning::Hint,
        _ => Meaning::Identity,
    }
}

fn kind_of(pool: &Pool, note: &Note) -> Option<u32> {
    let is_decoration = note.meaning != Meaning::BranchWeights && pool.target().format == crate::Format::Spirv;
    is_decoration.then(|| template(pool.symbol(note.syntax)).nth(1).map(Word::value))?
}

impl Function {
    /// The kinds of an instruction's decorations, as numbers. Those that promise not to wrap are flags instead.
    pub fn decorations(&self, inst: Inst) -> impl Iterator<Item = u32> + '_ {
        self.pool.notes(self.notes(inst)).iter().filter_map(|note| kind_of(&self.pool, note))
    }

    /// Adds a decoration to a result, unless it has it.
    pub fn decorate(&mut self, inst: Inst, kind: Decoration, literals: &[u32]) {
        let words = [Code::Decorate as u32, kind as u32].into_iter().chain(literals.iter().copied());
        let note =
            Note { syntax: self.pool.intern_template(words.map(Word::literal)), meaning: meaning_of(Some(kind)) };
        let mut notes = self.pool.notes(self.notes(inst)).to_vec();
        if !notes.contains(&note) {
            notes.push(note);
            let notes = self.pool.intern_notes(&notes);
            self.set_notes(inst, notes);
        }
    }

    /// Removes the decorations whose kind `keep` refuses.
    pub fn retain_decorations(&mut self, inst: Inst, keep: impl Fn(u32) -> bool) {
        if self.decorations(inst).all(&keep) {
            return;
        }
        let mut notes = self.pool.notes(self.notes(inst)).to_vec();
        notes.retain(|note| kind_of(&self.pool, note).is_none_or(&keep));
        let notes = self.pool.intern_notes(&notes);
        self.set_notes(inst, notes);
    }
}
