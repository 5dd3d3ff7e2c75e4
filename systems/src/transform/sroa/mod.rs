//! `sroa`: splits local aggregates into their parts, and promotes those to SSA values.
//!
//! Only parts that are read get a variable, so a large array of which one element is used costs one element. Where
//! memory is typed, a variable is split along its type; where it is bytes, along its accesses. A variable whose address
//! passes through a phi or select, or goes to a call, stays whole. Phis and selects of structs are then split too.

mod bits;
mod bytes;
mod editor;
mod forward;
mod pieces;
mod slices;
mod typed;
mod values;

use crate::analysis::{Cached, Dominators};
use crate::edit::promote::{is_candidate, promote};
use crate::edit::repair_types;
use crate::{Functions, Job, Pass, Scope, Uses, system};
use editor::Editor;
use kernmill_engine::Function;

pub const PASS: Pass = Pass {
    name: "sroa",
    summary: "Split local aggregates, and turn the parts into SSA values",
    options: &[],
    scope: Scope::Function,
    system: || system(split_variables),
};

fn split_variables(functions: Functions<Uses<Dominators>>) {
    functions.for_each(|function, mut dominators, job| split_and_promote(function, &mut dominators, job));
}

pub fn split_and_promote(function: &mut Function, dominators: &mut Cached<Dominators>, job: &mut Job) {
    split_memory(function, dominators, job);
    values::split_joins(function, job);
}

fn split_memory(function: &mut Function, dominators: &mut Cached<Dominators>, job: &mut Job) {
    // Promoting a part that held an address can free another variable. Each round costs the whole function.
    const ROUNDS: usize = 6;
    promote(function, dominators, job);
    let mut rounds = job.meter.rounds(ROUNDS);
    while let Some(mut editor) = Editor::new(function, job) {
        // One editor serves until an address gains users that it was not told of.
        loop {
            if rounds.next().is_none() {
                return;
            }
            let before = editor.function.revision();
            let has_views = forward::forward_copies(&mut editor, dominators);
            if editor.function.pool.target().has_typed_memory {
                typed::split_all(&mut editor);
            } else {
                bytes::split_all(&mut editor);
            }
            if has_views {
                repair_types(editor.function, &editor.job.meter);
            }
            if editor.function.revision() == before || promote(editor.function, dominators, editor.job) == 0 {
                return;
            }
            if has_views || editor.stores_addresses {
                break;
            }
            if !editor.renew() {
                return;
            }
        }
    }
}
