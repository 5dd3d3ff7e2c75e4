//! `legalize-multidim-array`: an array of arrays of resources becomes one array, in row-major order.

use crate::edit::unused_globals::edit_pool;
use crate::facts::{Plain, needs_legalization};
use crate::simplify::simplify;
use crate::{Job, Pass, Scope, WholeModule, system};
use kernmill_engine::{
    ArrayLength, BinaryOp, CastOp, Function, Global, IdSet, Inst, InstData, Op, Place, Pool, Type, TypeKind, Value,
};
use rustc_hash::FxHashMap;

pub const ARRAYS_PASS: Pass = Pass {
    name: "legalize-multidim-array",
    summary: "Flatten arrays of arrays of resources",
    options: &[],
    scope: Scope::Module,
    system: || system(flatten_arrays),
};

/// A variable that can be flattened.
struct Grid {
    /// Of each dimension but the outermost.
    inner_lengths: Vec<u32>,
    flat: TypeKind,
}

impl Grid {
    fn of(pool: &Pool, variable: Global) -> Option<Self> {
        let data = pool.global(variable);
        if data.is_removed || data.initializer.is_some() || pool.descriptor_dimensions(data.address_type) < 2 {
            return None;
        }
        let TypeKind::Array { mut element, mut length } = *pool.type_kind(data.ty) else { return None };
        let mut inner_lengths = Vec::new();
        while let TypeKind::Array { element: inner, .. } = *pool.type_kind(element) {
            let count = u32::try_from(pool.part_count(element)?).ok()?;
            length = match length {
                ArrayLength::Fixed(outer) => ArrayLength::Fixed(u32::try_from(outer).ok()?.checked_mul(count)?.into()),
                ArrayLength::Runtime => ArrayLength::Runtime,
                ArrayLength::Specializable(_) => return None,
            };
            inner_lengths.push(count);
            element = inner;
        }
        Some(Self { inner_lengths, flat: TypeKind::Array { element, length } })
    }
}

/// An address of a grid or of one of its rows.
#[derive(Clone, Copy)]
struct Row {
    variable: Global,
    /// How many indices lead to it.
    depth: usize,
}

fn flatten_arrays(module: WholeModule) {
    module.edit(|shared, functions, job| {
        let pool = &shared.pool;
        if !needs_legalization(pool) {
            return;
        }
        let mut grids: FxHashMap<Global, Grid> =
            pool.globals().ids().filter_map(|variable| Some((variable, Grid::of(pool, variable)?))).collect();
        if grids.is_empty() {
            return;
        }
        let mut used_whole = IdSet::default();
        for function in functions.iter() {
            find_whole_uses(function, &grids, &mut used_whole, job);
        }
        grids.retain(|&variable, _| !used_whole.contains(variable));

        let mut variables: Vec<Global> = grids.keys().copied().collect();
        variables.sort_unstable();
        edit_pool(shared, functions, job, |pool| {
            for variable in variables {
                let ty = pool.intern_type(grids[&variable].flat.clone());
                pool.retype_variable(variable, ty);
                pool.address_of(variable);
            }
        });
        for function in functions {
            flatten_chains(function, &grids);
        }
        job.count("flattened", grids.len());
    });
}

fn insts_in_order(function: &Function) -> Vec<Inst> {
    function.structural_order().into_iter().flat_map(|block| function.insts(block)).collect()
}

fn grid_at(function: &Function, grids: &FxHashMap<Global, Grid>, value: Value) -> Option<Row> {
    let variable = function.pool.as_global(value).filter(|variable| grids.contains_key(variable))?;
    Some(Row { variable, depth: 0 })
}

/// Adds the grids of which anything but an access chain or a copy uses a row.
fn find_whole_uses(function: &Function, grids: &FxHashMap<Global, Grid>, found: &mut IdSet<Global>, job: &mut Job) {
    job.work(function.inst_count());
    let mut rows: FxHashMap<Value, Row> = FxHashMap::default();
    let (phis, others): (Vec<Inst>, Vec<Inst>) =
        insts_in_order(function).into_iter().partition(|&inst| function.op(inst) == Op::Phi);
    for inst in others.into_iter().chain(phis) {
        for operand in function.operands(inst) {
            let Some(row) = rows.get(&operand).copied().or_else(|| grid_at(function, grids, operand)) else { continue };
            let depth = row.depth + function.operand_count(inst) - 1;
            if !matches!(function.op(inst), Op::AccessChain | Op::Copy) {
                found.insert(row.variable);
            } else if depth <= grids[&row.variable].inner_lengths.len() {
                rows.insert(inst.into(), Row { depth, ..row });
            }
        }
    }
}

fn flatten_chains(function: &mut Function, grids: &FxHashMap<Global, Grid>) {
    // Each row, with its number among the rows of its depth.
    let mut rows: FxHashMap<Value, (Row, Option<Value>)> = FxHashMap::default();
    let mut partial = Vec::new();
    for inst in insts_in_order(function) {
        if !matches!(function.op(inst), Op::AccessChain | Op::Copy) {
            continue;
        }
        let operands = function.operand_list(inst);
        let start = rows.get(&operands[0]).copied().or_else(|| Some((grid_at(function, grids, operands[0])?, None)));
        let Some((mut row, mut flat)) = start else { continue };
        let lengths = &grids[&row.variable].inner_lengths;
        let taken = (operands.len() - 1).min(lengths.len() + 1 - row.depth);
        for &index in &operands[1..=taken] {
            let index = as_word(function, inst, index);
            flat = Some(match flat {
                None => index,
                Some(outer) => {
                    let length = function.pool.index(lengths[row.depth - 1]).into();
                    let first = compute(function, inst, Op::Binary(BinaryOp::Mul), &[outer, length]);
                    compute(function, inst, Op::Binary(BinaryOp::Add), &[first, index])
                }
            });
            row.depth += 1;
        }
        match flat.filter(|_| row.depth > lengths.len()) {
            Some(flat) => {
                let mut flattened = vec![function.pool.address_of(row.variable).into(), flat];
                flattened.extend(&operands[1 + taken..]);
                function.set_operands(inst, &flattened);
            }
            None => {
                rows.insert(inst.into(), (row, flat));
                partial.push(inst);
            }
        }
    }
    for inst in partial {
        function.remove(inst);
    }
}

/// The index as an unsigned integer of 32 bits.
fn as_word(function: &mut Function, user: Inst, index: Value) -> Value {
    let ty = function.type_of(index);
    let cast = match function.pool.int_width(ty) {
        _ if ty == Type::I32 => return index,
        Some(32) => CastOp::Bitcast,
        Some(64) => CastOp::Trunc,
        _ => CastOp::ZExt,
    };
    compute(function, user, Op::Cast(cast), &[index])
}

fn compute(function: &mut Function, user: Inst, op: Op, operands: &[Value]) -> Value {
    let data = InstData::new(op, Type::I32).located(function.location(user));
    simplify(function, data, operands, &Plain)
        .unwrap_or_else(|| function.insert(Place::Before(user), data, operands).into())
}
