//! What `Module::function` remembers from one call to the next.

use kernmill_engine::{self as engine, Fault, Tuning};
use kernmill_systems::analysis::Cached;
use kernmill_systems::verify_input;
use std::collections::HashMap;
use std::sync::OnceLock;

/// The functions of a module by name, and whether each is valid. Both are found on demand. Whatever adds, removes or
/// renames a function must start a new directory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Directory {
    indices: OnceLock<HashMap<String, usize>>,
    verdicts: OnceLock<Vec<OnceLock<Result<(), Fault>>>>,
}

impl Directory {
    pub(super) fn index_of(&self, module: &engine::Module, name: &str) -> Option<usize> {
        let indices = self.indices.get_or_init(|| {
            count_work(module.functions.len());
            // Of several functions with one name, the first is found.
            module.functions.iter().enumerate().rev().map(|(index, it)| (it.name().into_owned(), index)).collect()
        });
        indices.get(name).copied()
    }

    pub(super) fn verify(&self, module: &engine::Module, index: usize, tuning: Tuning) -> Result<(), Fault> {
        let function = &module.functions[index];
        if function.is_admitted() {
            return Ok(());
        }
        let verdict = &self.verdicts.get_or_init(|| vec![OnceLock::new(); module.functions.len()])[index];
        if let Some(known) = verdict.get() {
            return known.clone();
        }
        // Verifying waits for rayon jobs, one of which may ask for this function, so no lock is held meanwhile.
        count_work(function.inst_count());
        let found = verify_input(function, &mut Cached::default(), tuning);
        verdict.get_or_init(|| found).clone()
    }
}

#[cfg(not(test))]
fn count_work(_steps: usize) {}

#[cfg(test)]
use tests::count_work;

#[cfg(test)]
mod tests {
    use crate::{Module, Optimizer};
    use std::cell::Cell;

    thread_local!(static WORK: Cell<usize> = const { Cell::new(0) });

    pub fn count_work(steps: usize) {
        WORK.set(WORK.get() + steps);
    }

    #[test]
    fn functions_are_indexed_and_verified_once_until_they_change() {
        let define = |n: usize| format!("define {} i32 @f{n}() {{\n  ret i32 {n}\n}}\n", ["internal", ""][n % 2]);
        let mut module = Module::parse((0..100).map(define).collect::<String>()).unwrap();
        for name in (0..1000).map(|n| format!("f{}", n % 100)) {
            assert_eq!(module.function(&name).unwrap().name(), name);
        }
        assert!(module.function("absent").is_err());
        assert_eq!(WORK.get(), 200);

        Optimizer::with_passes("globaldce").unwrap().run(&mut module).unwrap();
        assert!(module.function("f0").is_err());
        assert_eq!(module.function("f51").unwrap().name(), "f51");
    }
}
