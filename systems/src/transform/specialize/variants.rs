//! The variants of a whole module.

use super::variant::{Leftovers, Template};
use super::{Others, SpecError, SpecValue, specialize};
use crate::Job;
use kernmill_engine::{ArrayLength, ConstFilter, ConstKind, Function, Module, Op, Pool, Tuning, TypeKind};

/// How a function gets into a variant.
enum Recipe {
    /// It uses no constant that specialization decides.
    Clone,
    Walk(Box<Template>),
    /// Passes must do the folding.
    Substitute,
}

pub(crate) struct Variants {
    module: Module,
    recipes: Vec<Recipe>,
    /// What every variant leaves.
    leftovers: Leftovers,
}

impl Variants {
    /// Takes a module as an optimizer leaves it.
    pub fn new(module: Module, tuning: Tuning) -> Self {
        let open = open_constants(module.pool());
        let recipe = |function: &Function| {
            let mut insts = function.insts_where(|op| op != Op::Removed);
            if !insts.any(|inst| function.operands(inst).any(|operand| open.contains(operand))) {
                return Recipe::Clone;
            }
            Template::new(function, tuning).map(Box::new).map_or(Recipe::Substitute, Recipe::Walk)
        };
        let recipes: Vec<Recipe> = module.functions.iter().map(recipe).collect();
        let needs_passes = recipes.iter().any(|recipe| matches!(recipe, Recipe::Substitute))
            || module.functions.iter().any(has_array_of_open_length);
        Self { module, recipes, leftovers: if needs_passes { Leftovers::Anything } else { Leftovers::Nothing } }
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn make(&self, values: &[(u32, SpecValue)], job: &mut Job) -> Result<(Module, Leftovers), SpecError> {
        let (mut shared, mut leftovers) = (self.module.shared.clone(), self.leftovers);
        let resolution = specialize(&mut shared, &mut [], values, Others::TakeDefaults, job.tuning)?;
        let mut functions = Vec::with_capacity(self.recipes.len());
        for (original, recipe) in self.module.functions.iter().zip(&self.recipes) {
            if let Recipe::Walk(template) = recipe {
                let (function, left) = template.instantiate(original, shared.pool.fork(), &resolution, job);
                leftovers = leftovers.max(left);
                functions.push(function);
                continue;
            }
            let mut function = original.clone();
            function.pool.follow(&shared.pool);
            if matches!(recipe, Recipe::Substitute) {
                resolution.apply_to_body(&mut function);
                function.settle();
            }
            functions.push(function);
        }
        let mut module = Module { shared, functions };
        module.merge_pools(job.tuning);
        Ok((module, leftovers))
    }
}

fn open_constants(pool: &Pool) -> ConstFilter {
    ConstFilter::new(pool.const_bound(), |constant, open| match pool.const_kind(constant) {
        ConstKind::Specializable { .. } => true,
        kind => kind.children().iter().any(|&part| open.contains(part)),
    })
}

/// `sroa` can split such a variable only once it has its length.
fn has_array_of_open_length(function: &Function) -> bool {
    function.insts_where(|op| op == Op::Alloca).any(|variable| {
        let held = function.pool.type_kind(function.allocated_type(variable));
        matches!(held, TypeKind::Array { length: ArrayLength::Specializable(_), .. })
    })
}
