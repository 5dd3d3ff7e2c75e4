//! The three instructions of a seam, and what pieces tell each other through them.
//!
//! | Instruction | In | Operands |
//! |---|---|---|
//! | Placeholder | The skeleton | `[tile number, argument...]`, one for each parameter of the tile |
//! | Result | The skeleton, after the placeholder | `[tile number, index of the exit's operand]` |
//! | Exit | The tile | `[value...]` |
//!
//! They say in their operands what they are, since passes renumber instructions. What is no longer needed becomes
//! undef, so that no index changes.

use super::{Piece, Tiling};
use kernmill_engine::{
    Attributes, Const, ConstKind, Effects, Fault, Function, Id, Inst, InstData, Op, PayloadData, Pool, Tuning, Type,
    Value, ValueFacts,
};
use rustc_hash::FxHashMap;

/// Anything that the code on the other side might do.
const ANYTHING: Effects = Effects::all().difference(Effects::RETURNS_TWICE).difference(Effects::ENDS_FRAME);

pub(super) fn parameter(pool: &mut Pool, ty: Type) -> InstData {
    seam(pool, Op::Param, ty, Effects::empty())
}

fn seam(pool: &mut Pool, op: Op, ty: Type, effects: Effects) -> InstData {
    let result = ValueFacts { attributes: Attributes::SEAM, ..ValueFacts::default() };
    InstData::new(op, ty).with_payload(pool.intern_payload(PayloadData { effects, result, ..PayloadData::default() }))
}

/// With its first operand.
pub(super) fn placeholder(pool: &mut Pool, tile: usize) -> (InstData, Value) {
    (seam(pool, Op::Opaque, Type::VOID, ANYTHING), pool.index(tile as u32).into())
}

pub(super) fn result(pool: &mut Pool, ty: Type, tile: usize, output: usize) -> (InstData, [Value; 2]) {
    let effects = Effects::PINNED | Effects::NO_DUPLICATE | Effects::NO_MERGE;
    (seam(pool, Op::Opaque, ty, effects), [tile, output].map(|number| pool.index(number as u32).into()))
}

pub(super) fn exit(pool: &mut Pool) -> InstData {
    seam(pool, Op::OpaqueTerminator, Type::VOID, ANYTHING)
}

fn seams(function: &Function, op: Op) -> impl Iterator<Item = Inst> + '_ {
    function.insts_where(move |other| other == op).filter(|&inst| function.is_seam(inst))
}

/// `None` if no path through the tile goes on.
pub(super) fn exit_of(tile: &Function) -> Option<Inst> {
    seams(tile, Op::OpaqueTerminator).next()
}

/// The skeleton's side of one tile's seam.
#[derive(Clone, Default)]
pub(super) struct Socket {
    /// `None` once nothing reaches the tile.
    pub placeholder: Option<Inst>,
    /// Each with the index of its value among the exit's operands.
    pub results: Vec<(Inst, usize)>,
}

/// By tile number.
pub(super) fn sockets(skeleton: &Function, tiles: usize) -> Vec<Socket> {
    let mut sockets = vec![Socket::default(); tiles];
    for inst in seams(skeleton, Op::Opaque) {
        let number = |index| skeleton.pool.as_u64(skeleton.operand(inst, index)).expect("a seam is numbered") as usize;
        if skeleton.ty(inst) == Type::VOID {
            sockets[number(0)].placeholder = Some(inst);
        } else {
            sockets[number(0)].results.push((inst, number(1)));
        }
    }
    sockets
}

/// How much of a pool all pieces share.
#[derive(Clone, Copy)]
pub(super) struct Common {
    constants: usize,
    types: usize,
}

impl Common {
    pub fn of(pool: &Pool) -> Self {
        Self { constants: pool.const_bound(), types: pool.type_bound() }
    }

    /// The same constant in another piece's pool. Of those that passes made, only scalars and vectors are taken over.
    fn carry(self, constant: Const, from: &Pool, to: &mut Pool) -> Option<Const> {
        let mut kind = from.const_kind(constant).clone();
        if constant.index() >= self.constants {
            for part in kind.children_mut() {
                *part = self.carry_whole(*part, from.const_kind(*part).clone(), from, to, true)?;
            }
        }
        self.carry_whole(constant, kind, from, to, false)
    }

    fn carry_whole(self, constant: Const, kind: ConstKind, from: &Pool, to: &mut Pool, is_part: bool) -> Option<Const> {
        if constant.index() < self.constants {
            return Some(constant);
        }
        let ty = from.const_type(constant);
        let is_plain = !matches!(kind, ConstKind::Expression { .. }) && (!is_part || kind.children().is_empty());
        (is_plain && ty.index() < self.types).then(|| to.intern_const(ty, kind))
    }
}

/// Passes on what each side of each seam has found to be constant, equal or unused, and marks who has news.
pub(crate) fn exchange(Tiling { skeleton, tiles, common }: &mut Tiling, tuning: Tuning) {
    for (socket, slot) in sockets(&skeleton.function, tiles.len()).iter().zip(tiles.iter_mut()) {
        let Some((placeholder, tile)) = socket.placeholder.zip(slot.as_mut()) else {
            *slot = None;
            continue;
        };
        take_arguments(skeleton, placeholder, tile, *common);
        give_results(skeleton, socket, placeholder, tile, *common);
        drop_unused_arguments(skeleton, placeholder, tile);
    }
    let pieces = tiles.iter_mut().flatten().chain([skeleton]).map(|piece| &mut *piece.function);
    let edited: Vec<_> = pieces.filter(|function| !function.is_settled()).collect();
    tuning.map(edited.iter().map(|function| function.inst_count()).sum(), edited, Function::settle);
}

fn take_arguments(skeleton: &Piece, placeholder: Inst, tile: &mut Piece, common: Common) {
    let mut params_by_argument = FxHashMap::default();
    for (param, argument) in tile.function.params().zip(skeleton.function.operands(placeholder).skip(1)) {
        let known = match argument.as_const() {
            _ if tile.function.use_count(param) == 0 => None,
            Some(constant) => common.carry(constant, &skeleton.function.pool, &mut tile.function.pool).map(Value::from),
            None => Some(*params_by_argument.entry(argument).or_insert(param.into())),
        };
        if let Some(value) = known.filter(|&value| value != param.into()) {
            tile.function.replace_uses(param, value);
            tile.is_dirty |= value.is_const();
        }
    }
}

fn give_results(skeleton: &mut Piece, socket: &Socket, placeholder: Inst, tile: &mut Piece, common: Common) {
    let Some(exit) = exit_of(&tile.function) else { return };
    let mut is_wanted = vec![false; tile.function.operand_count(exit)];
    for &(result, output) in &socket.results {
        let value = tile.function.operand(exit, output);
        let known = match (value.as_const(), tile.function.definition(value)) {
            (Some(constant), _) => {
                common.carry(constant, &tile.function.pool, &mut skeleton.function.pool).map(Value::from)
            }
            (_, Some((param, Op::Param))) => Some(skeleton.function.operand(placeholder, 1 + param.index())),
            _ => None,
        };
        if let Some(known) = known {
            skeleton.function.replace(result, known);
            skeleton.is_dirty = true;
        } else if skeleton.function.use_count(result) == 0 {
            skeleton.function.remove(result);
        } else {
            is_wanted[output] = true;
        }
    }
    for output in (0..is_wanted.len()).filter(|&output| !is_wanted[output]) {
        undefine(tile, exit, output);
    }
}

/// The function's own parameters stay, since the tile may return, and the caller then sees what they point at.
fn drop_unused_arguments(skeleton: &mut Piece, placeholder: Inst, tile: &Piece) {
    for param in tile.function.params().skip(skeleton.function.params().len()) {
        if tile.function.use_count(param) == 0 {
            undefine(skeleton, placeholder, 1 + param.index());
        }
    }
}

fn undefine(Piece { function, is_dirty, .. }: &mut Piece, inst: Inst, index: usize) {
    let Some(used) = function.operand(inst, index).as_inst() else { return };
    let undef = function.pool.undef(function.ty(used));
    function.set_operand(inst, index, undef);
    // A variable may now be promoted, and a phi may be left in a dead cycle.
    *is_dirty |= match function.op(used) {
        Op::Param => false,
        Op::Alloca | Op::Phi => true,
        _ => function.use_count(used) == 0,
    };
}

/// Checks that both sides of each seam agree.
pub(crate) fn verify_seams(Tiling { skeleton, tiles, .. }: &Tiling) -> Result<(), Fault> {
    let (skeleton, broken) = (&skeleton.function, |rule| Err(Fault::new(format!("a seam is broken: {rule}"))));
    let sockets = sockets(skeleton, tiles.len());
    let known: usize = sockets.iter().map(|it| usize::from(it.placeholder.is_some()) + it.results.len()).sum();
    if known != seams(skeleton, Op::Opaque).count() {
        return broken("a placeholder was copied");
    }
    for (Socket { placeholder, results }, tile) in sockets.iter().zip(tiles) {
        let Some(placeholder) = *placeholder else {
            if results.is_empty() {
                continue;
            }
            return broken("a result has no placeholder");
        };
        let Some(Piece { function: tile, .. }) = tile else { return broken("a placeholder has no tile") };
        let arguments = skeleton.operands(placeholder).skip(1).map(|argument| skeleton.type_of(argument));
        if !arguments.eq(tile.params().map(|param| tile.ty(param))) {
            return broken("the arguments do not match the parameters");
        }
        if seams(tile, Op::OpaqueTerminator).count() > 1 {
            return broken("an exit was copied");
        }
        for &(result, output) in results {
            if exit_of(tile).is_some_and(|exit| tile.type_of(tile.operand(exit, output)) != skeleton.ty(result)) {
                return broken("a result does not match its value");
            }
            if skeleton.block_of(result) != skeleton.block_of(placeholder) {
                return broken("a result has left its placeholder");
            }
        }
    }
    Ok(())
}
