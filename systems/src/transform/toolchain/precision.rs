//! `relax-float-ops`, which lets the driver compute floats at lower precision, and `convert-relaxed-to-half`, which
//! computes in 16 bits what is so marked.

use super::{edit_spirv, in_order, module_pass};
use crate::edit::unused_globals::edit_pool;
use crate::simplify::Real;
use crate::{Pass, WholeModule, system};
use kernmill_engine::spirv::{Capability, Code, Decoration, GlslStd450Op};
use kernmill_engine::{
    BinaryOp, Block, CastOp, Column, Const, FloatKind, Function, IdSet, Inst, InstData, Meaning, Op, Place, Pool, Type,
    TypeKind, Value,
};
use rustc_hash::FxHashMap;

pub const RELAX_PASS: Pass =
    module_pass("relax-float-ops", "Mark all 32-bit float operations as RelaxedPrecision", &[], || system(relax));

pub const HALF_PASS: Pass =
    module_pass("convert-relaxed-to-half", "Compute RelaxedPrecision floats in 16 bits", &[], || system(convert));

/// The format of a float, or of those in a vector or matrix.
fn format_of(pool: &Pool, ty: Type) -> Option<FloatKind> {
    match *pool.type_kind(ty) {
        TypeKind::Matrix { column, .. } => pool.float_kind(pool.scalar_of(column)),
        _ => pool.float_kind(pool.scalar_of(ty)),
    }
}

fn is_single(function: &Function, value: impl Into<Value>) -> bool {
    format_of(&function.pool, function.type_of(value.into())) == Some(FloatKind::Single)
}

/// The same shape in another format.
fn in_format(pool: &mut Pool, ty: Type, format: FloatKind) -> Type {
    let scalar = pool.intern_type(TypeKind::Float(format));
    match *pool.type_kind(ty) {
        TypeKind::Matrix { column, columns } => {
            let column = pool.shaped_like(column, scalar);
            pool.intern_type(TypeKind::Matrix { column, columns })
        }
        _ => pool.shaped_like(ty, scalar),
    }
}

/// Whether it only passes floats on.
fn moves_data(function: &Function, inst: Inst) -> bool {
    use Op::*;
    matches!(function.op(inst), Phi | Copy | Extract | Insert | ExtractElement | InsertElement | Shuffle | Construct)
        || function.opcode(inst) == Some(Code::Transpose)
}

/// Whether it is arithmetic that exists for floats of any width.
fn computes(function: &Function, inst: Inst) -> bool {
    use {Code::*, GlslStd450Op as Glsl};
    match (function.op(inst), function.opcode(inst)) {
        (Op::Cast(cast), _) => cast != CastOp::Bitcast,
        // It keeps 32 bits, as it does in spirv-opt.
        (Op::Binary(BinaryOp::FRem), _) => false,
        (Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Intrinsic(_), _) => true,
        (
            _,
            Some(Dot | OuterProduct | MatrixTimesScalar | MatrixTimesVector | MatrixTimesMatrix | VectorTimesMatrix),
        ) => true,
        (_, Some(ExtInst)) => function.operation(inst).and_then(|operation| operation.as_glsl()).is_some_and(|glsl| {
            let packs = (Glsl::PackSnorm4x8 as u32..=Glsl::UnpackDouble2x32 as u32).contains(&(glsl as u32));
            !packs && function.operands(inst).all(|operand| function.pool.pointee(function.type_of(operand)).is_none())
        }),
        _ => false,
    }
}

fn relax(module: WholeModule) {
    edit_spirv(module, |_, functions, job| {
        for function in functions {
            for inst in in_order(function) {
                if may_relax(function, inst) && !function.has_note(inst, Meaning::Relaxed) {
                    function.decorate(inst, Decoration::RelaxedPrecision, &[]);
                    job.count("relaxed", 1);
                }
            }
        }
        Ok(())
    });
}

fn may_relax(function: &Function, inst: Inst) -> bool {
    let within = |first: Code, last: Code| {
        function.opcode(inst).is_some_and(|code| (first as u32..=last as u32).contains(&(code as u32)))
    };
    match function.op(inst) {
        Op::FCmp(_) => is_single(function, function.operand(inst, 0)),
        _ if !is_single(function, inst) => false,
        Op::Load | Op::Binary(_) => true,
        _ if within(Code::ImageSampleImplicitLod, Code::ImageRead) || within(Code::DPdx, Code::FwidthCoarse) => true,
        _ => moves_data(function, inst) || computes(function, inst),
    }
}

fn convert(module: WholeModule) {
    edit_spirv(module, |shared, functions, job| {
        let chosen: Vec<IdSet<Inst>> = functions.iter().map(|function| choose_halves(function)).collect();
        let count = chosen.iter().map(IdSet::count).sum();
        job.count("halved", count);
        edit_pool(shared, functions, job, |pool| {
            for (_, annotations) in pool.interface_mut().annotated_mut() {
                annotations.decorations.retain(|decoration| !decoration.is(Decoration::RelaxedPrecision));
            }
            if count > 0 {
                pool.interface_mut().add_capability(Capability::Float16);
                pool.target_mut().computes_half_floats = true;
                // Halves that were only for storage now have other traits.
                pool.redefine_types([]);
            }
        });
        for (function, halves) in functions.iter_mut().zip(chosen) {
            let insts = in_order(function);
            for inst in function.params().chain(insts.iter().copied()) {
                function.retain_decorations(inst, |kind| kind != Decoration::RelaxedPrecision as u32);
            }
            if halves.count() > 0 {
                Converter { function, converted: FxHashMap::default(), anchors: FxHashMap::default() }
                    .run(&insts, &halves);
            }
        }
        Ok(())
    });
}

/// The instructions to compute in 16 bits: relaxed arithmetic, and the moves that only take or only feed what is relaxed.
fn choose_halves(function: &Function) -> IdSet<Inst> {
    let can_halve = |inst: Inst| {
        let is_plain = |operand: Value| {
            let ty = function.type_of(operand);
            format_of(&function.pool, ty).is_some() || function.pool.int_width(function.pool.scalar_of(ty)).is_some()
        };
        is_single(function, inst)
            && (moves_data(function, inst) || computes(function, inst))
            && function.operands(inst).all(is_plain)
    };
    let is_marked = |&inst: &Inst| is_single(function, inst) && function.has_note(inst, Meaning::Relaxed);
    let mut pending: Vec<Inst> = function.params().chain(function.all_insts()).filter(is_marked).collect();
    let mut relaxed: IdSet<Inst> = pending.iter().copied().collect();
    if pending.is_empty() {
        return relaxed;
    }

    // For each move, how many of its float operands, and of its uses, are not known to be relaxed.
    let mut missing: Column<Inst, Option<[usize; 2]>> = Column::filled(function.inst_bound(), None);
    for inst in function.all_insts().filter(|&inst| moves_data(function, inst) && can_halve(inst)) {
        let floats = function.operands(inst).filter(|&operand| is_single(function, operand)).count();
        missing[inst] = Some([floats, function.use_count(inst)]);
    }
    let users = function.users();
    while let Some(inst) = pending.pop() {
        let takes_halves = can_halve(inst);
        let operands = function.operands(inst).filter_map(Value::as_inst).filter(|_| takes_halves);
        for (neighbour, side) in users.of(inst).iter().map(|&user| (user, 0)).chain(operands.map(|used| (used, 1))) {
            let Some(counts) = &mut missing[neighbour] else { continue };
            counts[side] -= 1;
            if counts[side] == 0 && relaxed.insert(neighbour) {
                pending.push(neighbour);
            }
        }
    }
    relaxed.iter().filter(|&inst| can_halve(inst)).collect()
}

/// Converts each value at most once, right after its definition.
struct Converter<'a> {
    function: &'a mut Function,
    converted: FxHashMap<Value, Value>,
    /// The first instruction after the phis of a block, since finding it costs a step for each phi.
    anchors: FxHashMap<Block, Inst>,
}

impl Converter<'_> {
    fn run(&mut self, insts: &[Inst], halves: &IdSet<Inst>) {
        for inst in halves.iter() {
            let (data, operands) = (self.function.data(inst), self.function.operand_list(inst));
            let ty = in_format(&mut self.function.pool, data.ty, FloatKind::Half);
            let op = match data.op {
                Op::Cast(CastOp::FExt) if self.function.type_of(operands[0]) == ty => Op::Copy,
                Op::Cast(CastOp::FExt)
                    if format_of(&self.function.pool, self.function.type_of(operands[0]))
                        .is_some_and(|from| from.bits() >= 16) =>
                {
                    Op::Cast(CastOp::FTrunc)
                }
                op => op,
            };
            self.function.rewrite(inst, InstData { op, ty, ..data }, &operands);
        }
        for &inst in insts {
            for index in 0..self.function.operand_count(inst) {
                let operand = self.function.operand(inst, index);
                let is_halved = operand.as_inst().is_some_and(|definition| halves.contains(definition));
                let format = match halves.contains(inst) {
                    true if is_single(self.function, operand) => FloatKind::Half,
                    false if is_halved => FloatKind::Single,
                    _ => continue,
                };
                let converted = match self.converted.get(&operand) {
                    Some(&known) => known,
                    None => self.convert(operand, format),
                };
                self.converted.insert(operand, converted);
                self.function.set_operand(inst, index, converted);
            }
        }
    }

    fn convert(&mut self, value: Value, format: FloatKind) -> Value {
        let from = self.function.type_of(value);
        let to = in_format(&mut self.function.pool, from, format);
        if let Some(folded) =
            value.as_const().and_then(|constant| halve_constant(&mut self.function.pool, constant, to))
        {
            return folded.into();
        }
        let place = Place::Before(self.first_after(value));
        let function = &mut *self.function;
        let cast = Op::Cast(if format == FloatKind::Half { CastOp::FTrunc } else { CastOp::FExt });
        let (&TypeKind::Matrix { column: old, columns }, &TypeKind::Matrix { column: new, .. }) =
            (function.pool.type_kind(from), function.pool.type_kind(to))
        else {
            return function.insert(place, InstData::new(cast, to), &[value]).into();
        };
        // No instruction converts a whole matrix.
        let mut parts = Vec::new();
        for index in 0..columns {
            let index = function.pool.index(index).into();
            let column = function.insert(place, InstData::new(Op::Extract, old), &[value, index]);
            parts.push(function.insert(place, InstData::new(cast, new), &[column.into()]).into());
        }
        function.insert(place, InstData::new(Op::Construct, to), &parts).into()
    }

    /// The first instruction before which the value can be used.
    fn first_after(&mut self, value: Value) -> Inst {
        let function = &*self.function;
        let block = match function.definition(value) {
            Some((phi, Op::Phi)) => function.block_of(phi),
            Some((_, Op::Param)) | None => Block::ENTRY,
            Some((inst, _)) => return function.next_with_debug(inst).expect("no terminator gives a float"),
        };
        *self.anchors.entry(block).or_insert_with(|| function.body(block).next().expect("it has a terminator"))
    }
}

/// A scalar or vector in the nearest halves, if all its values are known numbers.
fn halve_constant(pool: &mut Pool, constant: Const, ty: Type) -> Option<Const> {
    if pool.is_undefined(constant) {
        return Some(pool.undef(ty));
    }
    let scalar = pool.scalar_of(ty);
    let halve = |pool: &mut Pool, lane: Const| {
        Real::rounded(FloatKind::Half, Real::of(pool, lane.into())?.value)?.intern(pool, scalar)
    };
    if scalar == ty {
        return halve(pool, constant);
    }
    let mut lanes = Vec::new();
    for index in 0..pool.part_count(ty)? {
        let lane = pool.const_part(constant, index)?;
        lanes.push(halve(pool, lane)?);
    }
    Some(pool.composite(ty, &lanes))
}
