//! `switch-descriptorset`: moves every resource of one descriptor set to another.

use super::{edit_spirv, module_pass, variables};
use crate::edit::unused_globals::edit_pool;
use crate::{OptionSpec, Pass, WholeModule, system};
use kernmill_engine::spirv::{Decorated, Decoration};

pub const PASS: Pass = module_pass(
    "switch-descriptorset",
    "Move the resources of one descriptor set to another",
    &[OptionSpec::number("from", 0), OptionSpec::number("to", 0)],
    || system(switch_set),
);

fn switch_set(module: WholeModule) {
    let [from, to] = ["from", "to"].map(|name| u32::try_from(module.options().number(name)));
    edit_spirv(module, |shared, functions, job| {
        let (Ok(from), Ok(to)) = (from, to) else { return Err("a descriptor set is a number of 32 bits".into()) };
        edit_pool(shared, functions, job, |pool| {
            for variable in variables(pool) {
                let set = pool.interface().decoration(variable, Decoration::DescriptorSet);
                if set.and_then(Decorated::literal) != Some(from) {
                    continue;
                }
                pool.interface_mut().decorate(variable, Decorated::new(Decoration::DescriptorSet, &[to]));
                if let Some((set, _)) = &mut pool.globals_mut()[variable].binding {
                    *set = to;
                }
            }
        });
        Ok(())
    });
}
