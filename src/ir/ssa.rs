//! Repairing SSA form after a definition was copied or moved.

use super::{Block, Editor, Inst, Value};
use kernmill_engine as engine;

/// Finds the value that one variable has at any place, and adds the phis that this needs. [`Editor::ssa_updater`]
/// makes one.
///
/// A phi is added only where different values meet, and only if the block has no such phi already. The value is
/// poison where no definition reaches. All questions together cost one visit to each block between them and the
/// definitions.
///
/// ```
/// use kernmill::ir::{Opcode, Type};
///
/// let int = Type::Int(32);
/// kernmill::Module::build("one_or_two", &[Type::Bool], int, |f| {
///     let (entry, side, join) = (f.entry(), f.add_block(), f.add_block());
///     let (one, two) = (f.int(int, 1), f.int(int, 2));
///     f.branch(entry, f.parameter(0), side, join);
///     f.jump(side, join);
///     let result = f.ssa_updater(&[(entry, one), (side, two)]).value_at_start(join);
///     assert_eq!(f.opcode(result.as_inst().unwrap()), Opcode::Phi);
///     f.ret(join, Some(result));
/// })?;
/// # Ok::<(), kernmill::Error>(())
/// ```
pub struct SsaUpdater<'e, 'a> {
    editor: &'e mut Editor<'a>,
}

impl<'a> Editor<'a> {
    /// Starts on a variable that has each of these values at the end of its block. There must be at least one, and all
    /// must have one type, which a phi can have.
    pub fn ssa_updater(&mut self, definitions: &[(Block, Value)]) -> SsaUpdater<'_, 'a> {
        let function = self.ir();
        let ty = definitions.first().map(|(_, value)| function.type_of(value.0));
        let ty = ty.filter(|&ty| {
            ty != engine::Type::VOID
                && function.pool.can_phi(ty)
                && definitions.iter().all(|(_, value)| function.type_of(value.0) == ty)
        });
        self.ssa.reset(ty.unwrap_or(engine::Type::I32));
        if self.require(ty.is_some(), "a variable needs definitions of one type, which a phi can have") {
            for (block, value) in definitions {
                let value = self.ir().resolve(value.0);
                self.ssa.define(block.0, value);
            }
        }
        SsaUpdater { editor: self }
    }
}

impl SsaUpdater<'_, '_> {
    /// The value before the block's own definition, if it has one.
    pub fn value_at_start(&mut self, block: Block) -> Value {
        let (updater, function) = self.editor.ssa_parts();
        Value(updater.value_at_start(function, block.0))
    }

    /// The value that the block gives its successors.
    pub fn value_at_end(&mut self, block: Block) -> Value {
        let (updater, function) = self.editor.ssa_parts();
        Value(updater.value_at_end(function, block.0))
    }

    /// Makes an operand name the value that reaches it. A phi reads at the end of the operand's predecessor, and any
    /// other user counts as standing before its own block's definition. Panics if there are not that many operands.
    pub fn rewrite_use(&mut self, user: Inst, index: usize) {
        let (updater, function) = self.editor.ssa_parts();
        let value = updater.value_for_use(function, user.0, index);
        self.editor.set_operand(user, index, Value(value));
    }
}
