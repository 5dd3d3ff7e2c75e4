//! Dead cycles of values that pass through a seam, which no piece can see alone.

use super::seams::{exit_of, sockets};
use super::{Piece, Tiling};
use kernmill_engine::{Function, Id, IdSet, Inst, Op, Tuning, Type, Value};
use rustc_hash::FxHashSet;

const MOST_ROUNDS: usize = 3;

/// Why a tile needs a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Effect,
    /// One of the exit's operands that depend on it.
    Output(usize),
}

/// False if some effect is known to need each value that a tile hands on.
pub(crate) fn may_have_dead_cycles(Tiling { skeleton, tiles, .. }: &Tiling, tuning: Tuning) -> bool {
    let in_cycle: Vec<_> = tiles.iter().map(|tile| tile.as_ref().filter(|tile| tile.is_in_cycle)).collect();
    let size = in_cycle.iter().flatten().map(|tile| tile.function.inst_count()).sum();
    if size == 0 {
        return false;
    }
    let needs = tuning.map(size, in_cycle, |tile| tile.map(needs_of));
    let (skeleton, sockets) = (&*skeleton.function, sockets(&skeleton.function, tiles.len()));

    let mut marker = Marker::new(skeleton, usize::MAX);
    marker.mark_effects();
    let mut is_done = false;
    // Each round takes the marks through one more seam, at least.
    for _ in 0..MOST_ROUNDS {
        is_done = true;
        for (socket, needs) in sockets.iter().zip(&needs).rev() {
            let Some(placeholder) = socket.placeholder else { continue };
            let live = socket.results.iter().filter(|(result, _)| marker.marked.contains(*result));
            let live: FxHashSet<usize> = live.map(|&(_, output)| output).collect();
            for (index, argument) in skeleton.operands(placeholder).skip(1).enumerate() {
                match needs.as_ref().map_or(Some(Need::Effect), |needs| needs[index]) {
                    Some(Need::Output(output)) if !live.contains(&output) => {}
                    _ => marker.mark(argument),
                }
            }
            is_done &= live.len() == socket.results.len();
        }
        if is_done {
            break;
        }
    }
    !is_done
}

/// For each parameter.
fn needs_of(Piece { function: tile, .. }: &Piece) -> Vec<Option<Need>> {
    let mut needs = vec![None; tile.params().len()];
    let mut open: Vec<Inst> = tile.params().filter(|&param| tile.use_count(param) > 0).collect();
    let mut marker = Marker::new(tile, open.len());
    let mut note = |marker: &Marker, need| {
        for param in open.extract_if(.., |param| marker.marked.contains(*param)) {
            needs[param.index()] = Some(need);
        }
    };
    marker.mark_effects();
    note(&marker, Need::Effect);
    for (output, value) in exit_of(tile).into_iter().flat_map(|exit| tile.operands(exit)).enumerate() {
        if !value.is_const() {
            marker.mark(value);
            note(&marker, Need::Output(output));
        }
    }
    needs
}

struct Marker<'a> {
    function: &'a Function,
    marked: IdSet<Inst>,
    pending: Vec<Value>,
    /// Marking ends when it has reached so many more parameters.
    params_left: usize,
}

impl<'a> Marker<'a> {
    fn new(function: &'a Function, params_left: usize) -> Self {
        Self { function, marked: IdSet::new(function.inst_bound()), pending: Vec::new(), params_left }
    }

    /// Branches count as effects, and seams do not.
    fn mark_effects(&mut self) {
        let function = self.function;
        for inst in function.insts_where(|op| !matches!(op, Op::Removed | Op::Debug(_) | Op::Phi | Op::Binary(_))) {
            if self.params_left == 0 {
                return;
            }
            let is_root = function.op(inst).is_terminator() || function.effects(inst).is_observable();
            if is_root && !(function.ty(inst) == Type::VOID && function.is_seam(inst)) {
                self.mark(inst.into());
            }
        }
    }

    fn mark(&mut self, value: Value) {
        self.pending.push(value);
        while let Some(value) = self.pending.pop().filter(|_| self.params_left > 0) {
            if let Some(inst) = value.as_inst().filter(|&inst| self.marked.insert(inst)) {
                self.params_left -= usize::from(self.function.op(inst) == Op::Param);
                self.pending.extend(self.function.settled_operands(inst));
            }
        }
    }
}
