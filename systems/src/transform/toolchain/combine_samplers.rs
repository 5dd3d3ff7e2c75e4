//! `convert-to-sampled-image`: makes the image at one binding a combined image and sampler.
//!
//! A sampler at the same binding becomes a part of it. Its variable stays, unused, for `globaldce` to remove.

use super::{Known, Outcome, edit_spirv, in_order, module_pass, quoted, variables};
use crate::edit::unused_globals::edit_pool;
use crate::{OptionSpec, Pass, WholeModule, system};
use kernmill_engine::spirv::{Code, Dim, Entity, Operand, Operation};
use kernmill_engine::{Function, Global, Inst, InstData, Op, Place, Pool};
use rustc_hash::FxHashMap;

pub const PASS: Pass = module_pass(
    "convert-to-sampled-image",
    "Combine the image and the sampler at one binding",
    &[OptionSpec::number("set", 0), OptionSpec::number("binding", 0)],
    || system(combine),
);

/// What a value has to do with the binding.
#[derive(Clone, Copy)]
enum Source {
    ImageAddress(Global),
    /// The image in what this load gives.
    Image(Inst),
    /// What this load gives, under a type that differs in whether it is a depth image.
    Combined(Inst),
    /// The sampler, or its address.
    Sampler(Global),
}

fn combine(module: WholeModule) {
    let wanted = (module.options().number("set"), module.options().number("binding"));
    edit_spirv(module, |shared, functions, job| {
        let sources = sources_at(&shared.pool, wanted)?;
        let images: Vec<Global> = variables(&shared.pool)
            .into_iter()
            .filter(|variable| matches!(sources.get(variable), Some(Source::ImageAddress(_))))
            .collect();
        if images.is_empty() {
            let Some(&sampler) = sources.keys().min() else { return Ok(()) };
            return Err(format!("the sampler {} has no image at its binding", quoted(&shared.pool, sampler)));
        }
        job.count("images", images.len());
        edit_pool(shared, functions, job, |pool| {
            for image in images {
                let part = Operand::Entity(Entity::Type(pool.global(image).ty));
                let combined = pool.opaque_type(Operation::new(Code::TypeSampledImage, [part]));
                pool.retype_variable(image, combined);
            }
        });
        functions.iter_mut().try_for_each(|function| rewrite(function, &sources))
    });
}

fn sources_at(pool: &Pool, wanted: (usize, usize)) -> Result<FxHashMap<Global, Source>, String> {
    let mut sources = FxHashMap::default();
    for variable in variables(pool) {
        let data = pool.global(variable);
        let is_wanted = data.binding.is_some_and(|(set, binding)| (set as usize, binding as usize) == wanted);
        let Some(declared) = pool.type_operation(data.ty).filter(|_| is_wanted) else { continue };
        if declared.is(Code::TypeSampler) {
            sources.insert(variable, Source::Sampler(variable));
        } else if declared.is(Code::TypeImage) {
            const FOR_STORAGE: Operand = Operand::Literal(2);
            let is_buffer = declared.operands[1] == Operand::Literal(Dim::DimBuffer as u32);
            if declared.operands[5] == FOR_STORAGE || (is_buffer && pool.interface().version >= 0x1_0600) {
                return Err(format!("{} is a kind of image that cannot have a sampler", quoted(pool, variable)));
            }
            sources.insert(variable, Source::ImageAddress(variable));
        }
    }
    Ok(sources)
}

fn rewrite(function: &mut Function, sources: &FxHashMap<Global, Source>) -> Outcome {
    let (mut known, mut followed) = (Known::new(sources), Vec::new());
    for inst in in_order(function) {
        let Some(source) = known.of_first_operand(function, inst) else { continue };
        match (function.op(inst), source) {
            (Op::Copy | Op::AccessChain, _) | (Op::Load, Source::Sampler(_)) => known.insert(inst, source),
            (Op::Load, Source::ImageAddress(image)) => {
                let (data, address) = (function.data(inst), function.pool.address_of(image));
                let combined = InstData { ty: function.pool.global(image).ty, ..data };
                let load = function.insert(Place::Before(inst), combined, &[address.into()]);
                function.set_operation(inst, data.ty, &Operation::new(Code::Image, [Operand::Value(load.into())]));
                known.insert(inst, Source::Image(load));
            }
            (_, Source::Image(load))
                if function.opcode(inst) == Some(Code::SampledImage)
                    && matches!(known.get(function, function.operand(inst, 1)), Some(Source::Sampler(_))) =>
            {
                if function.ty(inst) == function.ty(load) {
                    function.replace(inst, load);
                    continue;
                }
                known.insert(inst, Source::Combined(load));
            }
            // That is only a hint, which sampling does not need.
            (Op::Opaque, Source::Combined(load)) if function.opcode(inst) != Some(Code::Image) => {
                function.set_operand(inst, 0, load);
                continue;
            }
            _ => continue,
        }
        followed.push(inst);
    }
    for inst in followed.into_iter().rev() {
        if function.use_count(inst) == 0 {
            function.remove(inst);
        }
    }
    for operand in function.all_insts().flat_map(|inst| function.operands(inst)) {
        let pointee = function.pool.pointee(function.type_of(operand));
        let (variable, cause) = match known.get(function, operand) {
            Some(Source::ImageAddress(image)) if pointee == Some(function.pool.global(image).ty) => continue,
            Some(Source::ImageAddress(image)) => (image, "hands on its address; legalize the module first"),
            Some(Source::Sampler(sampler)) => (sampler, "uses it apart from the image at its binding"),
            _ => continue,
        };
        let [variable, function] = [variable, function.global()].map(|global| quoted(&function.pool, global));
        return Err(format!("{variable} cannot be combined, since function {function} {cause}"));
    }
    Ok(())
}
