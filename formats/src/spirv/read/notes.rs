//! Decorations of instructions. A note's syntax is a template of the decorating instruction without its target.

use super::body::Translator;
use super::non_uniform::Node;
use crate::spirv::descriptors::{consumes_descriptors, is_descriptor};
use crate::spirv::syntax::{Def, Syntax};
use crate::spirv::word::{InputId, Word};
use kernmill_engine::spirv::meaning_of;
use kernmill_engine::{Flags, Id, InstData, Meaning, Note, Op, Symbol, Type};
use smallvec::SmallVec;
use spirv::Decoration;

impl Translator<'_> {
    pub(super) fn decorate(&mut self, id: InputId, data: &mut InstData) {
        let can_wrap = matches!(data.op, Op::Binary(_) | Op::Unary(_));
        let mut notes: SmallVec<[Note; 4]> = SmallVec::new();
        for found in self.syntax.decorations(id).filter(|found| found.member.is_none()) {
            match found.decoration {
                Some(Decoration::NonUniform) => {}
                Some(Decoration::NoSignedWrap) if can_wrap => data.flags |= Flags::NO_SIGNED_WRAP,
                Some(Decoration::NoUnsignedWrap) if can_wrap => data.flags |= Flags::NO_UNSIGNED_WRAP,
                decoration => {
                    let words = self.syntax.words(found.decl);
                    let template = [Word::literal(words[0].opcode())].into_iter().chain(words[2..].iter().copied());
                    let syntax = self.payloads.symbol(self.operands.pool, template);
                    notes.push(Note { syntax, meaning: meaning_of(decoration) });
                }
            }
        }
        if !notes.is_empty() {
            data.notes = self.operands.pool.intern_notes(&notes);
        }
    }

    /// Notes it on an access that `NonUniform` does not reach.
    pub(super) fn promise_uniform_descriptors(&mut self, data: &mut InstData, words: &[u32]) {
        let (pool, first) = (&*self.operands.pool, self.operands.insts.start);
        if !consumes_descriptors(pool, data.op, data.ty) {
            return;
        }
        let (mut has_descriptor, mut is_marked) = (false, false);
        for inst in self.operands.values.iter().filter_map(|value| value.as_inst()) {
            let id = self.binary.word(self.syntax.inst_offsets[first + inst.index()] as usize + 2);
            if matches!(self.syntax.def(id), Def::Inst(_, ty) if is_descriptor(pool, ty)) {
                has_descriptor = true;
                is_marked |= self.operands.facts.non_uniform.contains(Node::new(first + inst.index()));
            }
        }
        // Some front ends have marked only the result of an access, and drivers honour that.
        is_marked |=
            data.ty != Type::VOID && self.syntax.decoration(InputId::at(words[2]), Decoration::NonUniform).is_some();
        if has_descriptor && !is_marked {
            let mut notes = pool.notes(data.notes).to_vec();
            notes.push(Note { syntax: Symbol::EMPTY, meaning: Meaning::UniformDescriptors });
            data.notes = self.operands.pool.intern_notes(&notes);
        }
    }
}

/// Whether a decoration makes the result something other than what the IR's opcode would give.
#[inline]
pub(super) fn is_redefined(syntax: &Syntax, id: InputId, op: Op) -> bool {
    let redefines = |decoration: Option<Decoration>| match op {
        Op::Load | Op::AccessChain | Op::Copy | Op::Select | Op::Extract | Op::Insert => decoration.is_none(),
        Op::Unary(_) | Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::Cast(_) | Op::Intrinsic(_) => {
            // The fast-math mode only grants licences, which no pass uses.
            meaning_of(decoration) == Meaning::Identity && decoration != Some(Decoration::FPFastMathMode)
        }
        _ => false,
    };
    syntax.decorations(id).any(|found| redefines(found.decoration))
}
