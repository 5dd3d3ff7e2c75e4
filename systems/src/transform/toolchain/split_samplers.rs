//! `split-combined-image-sampler`: makes an image and a sampler of each variable and parameter that has both, or an
//! array of both. The two variables keep the binding.

use super::{
    Known, Outcome, edit_spirv, extend_name, in_order, module_pass, quoted, split_variables, storage_class, variables,
};
use crate::edit::unused_globals::edit_pool;
use crate::{Pass, WholeModule, system};
use kernmill_engine::spirv::{Code, Entity, Operand, Operation, StorageClass};
use kernmill_engine::{
    ArrayLength, Block, Function, Global, Inst, InstData, Op, PayloadData, Place, Pool, Type, TypeKind, Value, ids,
};
use rustc_hash::FxHashMap;

pub const PASS: Pass =
    module_pass("split-combined-image-sampler", "Split combined images and samplers in two", &[], || system(split));

/// Each pair is an image and a sampler.
#[derive(Default)]
struct Halves {
    types: FxHashMap<Type, [Type; 2]>,
    addresses: FxHashMap<Global, [Value; 2]>,
}

fn split(module: WholeModule) {
    edit_spirv(module, |shared, functions, job| {
        if !shared.pool.interface().opaque_types.values().any(|declared| declared.is(Code::TypeSampledImage)) {
            return Ok(());
        }
        let bodies: Vec<Global> = functions.iter().map(|function| function.global()).collect();
        let halves = edit_pool(shared, functions, job, |pool| {
            let mut halves = Halves::default();
            halves.split_types(pool);
            split_variables(pool, |pool| halves.make_variables(pool));
            bodies.into_iter().for_each(|function| halves.split_signature(pool, function));
            halves
        });
        job.count("variables", halves.addresses.len());
        functions.iter_mut().try_for_each(|function| halves.rewrite(function))
    });
}

fn is_combined(pool: &Pool, ty: Type) -> bool {
    pool.type_operation(ty).is_some_and(|declared| declared.is(Code::TypeSampledImage))
}

fn combination([image, sampler]: [Value; 2]) -> Operation {
    Operation::new(Code::SampledImage, [Operand::Value(image), Operand::Value(sampler)])
}

impl Halves {
    fn split_types(&mut self, pool: &mut Pool) {
        let sampler = pool.opaque_type(Operation::new(Code::TypeSampler, []));
        for ty in ids::<Type>(pool.type_bound()) {
            let halves = match *pool.type_kind(ty) {
                _ if is_combined(pool, ty) => match pool.type_operation(ty).map(|declared| &declared.operands[..]) {
                    Some(&[Operand::Entity(Entity::Type(image))]) => [image, sampler],
                    _ => continue,
                },
                TypeKind::Array { element, length } if let Some(elements) = self.types.get(&element) => {
                    elements.map(|element| match length {
                        // Specializing redefines such a type, so it must not be shared.
                        ArrayLength::Specializable(_) => pool.distinct_type(TypeKind::Array { element, length }),
                        _ => pool.intern_type(TypeKind::Array { element, length }),
                    })
                }
                TypeKind::Pointer { space, pointee: Some(pointee) }
                    if storage_class(pool, ty) == Some(StorageClass::UniformConstant)
                        && let Some(pointees) = self.types.get(&pointee) =>
                {
                    pointees.map(|pointee| pool.pointer_type(space, pointee))
                }
                _ => continue,
            };
            self.types.insert(ty, halves);
        }
    }

    fn make_variables(&mut self, pool: &mut Pool) -> FxHashMap<Global, Vec<Global>> {
        let mut made = FxHashMap::default();
        for whole in variables(pool) {
            let data = pool.global(whole);
            let Some(types) = self.types.get(&data.ty).filter(|_| self.types.contains_key(&data.address_type)) else {
                continue;
            };
            let [image, sampler] = types.map(|ty| pool.copy_variable(whole, ty));
            extend_name(pool, image, b"_image");
            extend_name(pool, sampler, b"_sampler");
            self.addresses.insert(whole, [image, sampler].map(|half| pool.address_of(half).into()));
            made.insert(whole, vec![image, sampler]);
        }
        made
    }

    fn split_signature(&self, pool: &mut Pool, function: Global) {
        let TypeKind::Function { result, ref parameters, variadic } = *pool.type_kind(pool.global(function).ty) else {
            return;
        };
        if !parameters.iter().any(|ty| self.types.contains_key(ty)) {
            return;
        }
        let split = parameters.iter().flat_map(|ty| self.types.get(ty).map_or(std::slice::from_ref(ty), |pair| pair));
        let ty = pool.intern_type(TypeKind::Function { result, parameters: split.copied().collect(), variadic });
        let data = &mut pool.globals_mut()[function];
        (data.ty, data.address_type) = (ty, ty);
    }

    fn rewrite(&self, function: &mut Function) -> Outcome {
        let (insts, mut known) = (in_order(function), Known::new(&self.addresses));
        // What is split and must lose all its users, and what is put together again for those that it has.
        let (mut wholes, mut combined) = (Vec::new(), Vec::new());
        let mut params = Vec::new();
        for param in function.params() {
            let data = function.data(param);
            let Some(types) = self.types.get(&data.ty) else {
                params.push(param);
                continue;
            };
            let halves = types.map(|ty| function.add_param(InstData { ty, ..data }));
            let (pair, mut whole) = (halves.map(Value::from), param);
            function.move_name(param, halves[0]);
            params.extend(halves);
            if is_combined(&function.pool, data.ty) {
                whole = function.insert_operation(Place::Start(Block::ENTRY), data.ty, &combination(pair));
                function.replace_uses(param, whole);
                combined.push(whole);
            }
            known.insert(whole, pair);
        }
        for inst in insts {
            let (data, first) = (function.data(inst), known.of_first_operand(function, inst));
            match (data.op, first) {
                (Op::AccessChain | Op::Copy | Op::Load | Op::Extract, Some(bases))
                    if let Some(types) = self.types.get(&data.ty) =>
                {
                    let mut operands = function.operand_list(inst);
                    let pair = [0, 1].map(|half| {
                        operands[0] = bases[half];
                        Value::from(function.insert(
                            Place::Before(inst),
                            InstData { ty: types[half], ..data },
                            &operands,
                        ))
                    });
                    known.insert(inst, pair);
                    if is_combined(&function.pool, data.ty) {
                        function.set_operation(inst, data.ty, &combination(pair));
                        combined.push(inst);
                    } else {
                        wholes.push(inst);
                    }
                }
                (Op::Opaque, Some([image, _]))
                    if function.opcode(inst) == Some(Code::Image) && function.type_of(image) == data.ty =>
                {
                    function.replace(inst, image);
                }
                (Op::Call, _) => self.split_arguments(function, inst, &known)?,
                _ => {}
            }
        }
        wholes.into_iter().rev().for_each(|inst| _ = (function.use_count(inst) == 0).then(|| function.remove(inst)));
        for inst in combined {
            function.remove_if_dead(inst.into(), |_, _| {});
        }
        let is_left =
            |value| known.get(function, value).is_some() && !is_combined(&function.pool, function.type_of(value));
        if function.all_insts().any(|inst| function.operands(inst).any(is_left)) {
            return Err(refusal(function));
        }
        if params.len() > function.params().len() {
            function.set_params(&params);
        }
        Ok(())
    }

    fn split_arguments(&self, function: &mut Function, call: Inst, known: &Known<[Value; 2]>) -> Outcome {
        let Some(callee) = function.callee(call) else { return Ok(()) };
        let (signature, old) = (function.pool.global(callee).ty, function.payload_data(call).clone());
        if old.ty == Some(signature) {
            return Ok(());
        }
        let Some(TypeKind::Function { parameters, .. }) = old.ty.map(|ty| function.pool.type_kind(ty)) else {
            return Ok(());
        };
        let (mut operands, mut arguments) = (Vec::new(), Vec::new());
        for ((argument, &facts), parameter) in function.operands(call).zip(&old.arguments).zip(parameters) {
            if self.types.contains_key(parameter) {
                operands.extend(known.get(function, argument).ok_or_else(|| refusal(function))?);
                arguments.extend([facts; 2]);
            } else {
                operands.push(argument);
                arguments.push(facts);
            }
        }
        operands.push(function.pool.address_of(callee).into());
        let payload =
            function.pool.intern_payload(PayloadData { ty: Some(signature), arguments: arguments.into(), ..old });
        function.rewrite(call, function.data(call).with_payload(payload), &operands);
        Ok(())
    }
}

fn refusal(function: &Function) -> String {
    let name = quoted(&function.pool, function.global());
    format!("function {name} hands on a combined image that cannot be traced; legalize the module first")
}
