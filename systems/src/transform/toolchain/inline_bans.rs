//! `remove-dont-inline`: takes `DontInline` from functions, unless inlining one would change what it does.

use super::{edit_spirv, module_pass};
use crate::edit::unused_globals::edit_pool;
use crate::{Pass, WholeModule, system};
use kernmill_engine::FunctionTraits;

pub const PASS: Pass =
    module_pass("remove-dont-inline", "Let functions be inlined that ask not to be", &[], || system(lift_bans));

fn lift_bans(module: WholeModule) {
    edit_spirv(module, |shared, functions, job| {
        edit_pool(shared, functions, job, |pool| {
            for data in pool.globals_mut().values_mut() {
                if !data.traits.intersects(FunctionTraits::NEEDS_CALL | FunctionTraits::NO_OPTIMIZE) {
                    data.traits -= FunctionTraits::NO_INLINE;
                }
            }
        });
        Ok(())
    });
}
