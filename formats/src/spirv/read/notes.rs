//! Decorations of instructions. A note's syntax is a template of the decorating instruction without its target.

use super::body::Translator;
use crate::spirv::syntax::Syntax;
use crate::spirv::word::{InputId, Word};
use kernmill_engine::{Flags, InstData, Meaning, Note, Op};
use smallvec::SmallVec;
use spirv::Decoration;

impl Translator<'_> {
    pub(super) fn decorate(&mut self, id: InputId, data: &mut InstData) {
        let can_wrap = matches!(data.op, Op::Binary(_) | Op::Unary(_));
        let mut notes: SmallVec<[Note; 4]> = SmallVec::new();
        for found in self.syntax.decorations(id).filter(|found| found.member.is_none()) {
            match found.decoration {
                Some(Decoration::NoSignedWrap) if can_wrap => data.flags |= Flags::NO_SIGNED_WRAP,
                Some(Decoration::NoUnsignedWrap) if can_wrap => data.flags |= Flags::NO_UNSIGNED_WRAP,
                decoration => {
                    let words = self.syntax.words(found.decl);
                    let template = [Word::literal(words[0].opcode())].into_iter().chain(words[2..].iter().copied());
                    let syntax = self.payloads.symbol(self.operands.pool, template);
                    notes.push(Note { syntax, meaning: meaning(decoration) });
                }
            }
        }
        if !notes.is_empty() {
            data.notes = self.operands.pool.intern_notes(&notes);
        }
    }
}

/// Whether a decoration makes the result something other than what the IR's opcode would give.
pub(super) fn is_redefined(syntax: &Syntax, id: InputId, op: Op) -> bool {
    let redefines = |decoration: Option<Decoration>| match op {
        Op::Load | Op::AccessChain | Op::Copy | Op::Select | Op::Extract | Op::Insert => decoration.is_none(),
        Op::Unary(_) | Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::Cast(_) | Op::Intrinsic(_) => {
            // The fast-math mode only grants licences, which no pass uses.
            meaning(decoration) == Meaning::Identity && decoration != Some(Decoration::FPFastMathMode)
        }
        _ => false,
    };
    syntax.decorations(id).any(|found| redefines(found.decoration))
}

fn meaning(decoration: Option<Decoration>) -> Meaning {
    use Decoration::*;
    match decoration {
        Some(RelaxedPrecision) => Meaning::Relaxed,
        Some(NoContraction) => Meaning::NoContraction,
        Some(NonUniform) => Meaning::NonUniform,
        Some(Uniform | UniformId | NoSignedWrap | NoUnsignedWrap | UserSemantic | UserTypeGOOGLE) => Meaning::Hint,
        Some(Alignment | AlignmentId | MaxByteOffset | MaxByteOffsetId | NonWritable | Restrict) => Meaning::Hint,
        _ => Meaning::Identity,
    }
}
