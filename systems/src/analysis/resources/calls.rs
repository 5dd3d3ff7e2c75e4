//! Joining what functions use along the calls between them.

use super::{Resources, Root, Usage};
use kernmill_engine::spirv::Code;
use kernmill_engine::{Attributes, Buckets, Column, Global, GlobalKind, IdSet, Module, Pool, Tuning, TypeTraits};
use std::collections::{BTreeMap, BTreeSet};

/// What each function of a module uses, through its callees too.
pub struct ModuleResources {
    bodies: Column<Global, Option<Resources>>,
    called: IdSet<Global>,
}

impl ModuleResources {
    pub fn of(module: &Module, tuning: Tuning) -> Self {
        let functions =
            tuning.map(module.inst_count(), module.functions.iter().collect(), |it| (it.global(), Resources::new(it)));
        let mut bodies = Column::filled(module.pool().globals().len(), None);
        let (mut called, mut calls, mut pending) = (IdSet::default(), Vec::new(), Vec::new());
        for (caller, resources) in functions {
            resources.callees.iter().for_each(|&callee| _ = called.insert(callee));
            calls.extend(resources.passed.iter().map(|&(callee, index, root)| (callee, (index, caller, root))));
            pending.extend(resources.usage.keys().map(|&root| (caller, root)));
            bodies[caller] = Some(resources);
        }
        calls.sort_unstable();
        let calls = Buckets::group(bodies.len(), calls.iter().copied());
        // A root's usage grows four times at most.
        while let Some((callee, root)) = pending.pop() {
            let (Root::Parameter(parameter), Some(body)) = (root, &bodies[callee]) else { continue };
            let (usage, sites) = (body.usage[&root], calls.of(callee));
            let sites = &sites[sites.partition_point(|site| site.0 < parameter)..];
            for &(_, caller, root) in sites.iter().take_while(|site| site.0 == parameter) {
                let Some(body) = &mut bodies[caller] else { continue };
                let known = body.usage.entry(root).or_default();
                if !known.contains(usage) {
                    *known |= usage;
                    pending.push((caller, root));
                }
            }
        }
        Self { bodies, called }
    }

    pub fn is_called(&self, function: Global) -> bool {
        self.called.contains(function)
    }

    /// The function, and those with a body that it may come to call directly.
    pub fn reached_from(&self, function: Global) -> Vec<Global> {
        let (mut reached, mut seen, mut next) = (vec![function], BTreeSet::from([function]), 0);
        while let Some(&caller) = reached.get(next) {
            let callees = self.bodies[caller].iter().flat_map(|body| &body.callees);
            reached.extend(callees.filter(|&&callee| self.bodies[callee].is_some() && seen.insert(callee)));
            next += 1;
        }
        reached
    }

    /// The function's own parameters and the variables that it uses. `ESCAPE` has become all that a variable allows.
    pub fn used_by(&self, pool: &Pool, function: Global) -> BTreeMap<Root, Usage> {
        let mut used: BTreeMap<Root, Usage> = BTreeMap::new();
        for reached in self.reached_from(function) {
            for (&root, &usage) in self.bodies[reached].iter().flat_map(|body| &body.usage) {
                let may_write = match root {
                    Root::Parameter(_) if reached == function => true,
                    Root::Global(global) if pool.global(global).kind == GlobalKind::Variable => {
                        is_writable(pool, global)
                    }
                    _ => continue,
                };
                let mut usage = usage;
                if usage.contains(Usage::ESCAPE) {
                    usage =
                        (usage - Usage::ESCAPE) | Usage::READ | if may_write { Usage::WRITE } else { Usage::empty() };
                }
                *used.entry(root).or_default() |= usage;
            }
        }
        used.retain(|_, usage| !usage.is_empty());
        used
    }
}

fn is_writable(pool: &Pool, variable: Global) -> bool {
    const SAMPLED: usize = 5;
    const STORAGE_IMAGE: u32 = 2;
    let data = pool.global(variable);
    if !pool.type_traits(data.ty).contains(TypeTraits::HANDLE) {
        return !data.facts.attributes.intersects(Attributes::NOT_WRITTEN | Attributes::READ_ONLY);
    }
    let element = std::iter::successors(Some(data.ty), |&ty| pool.part_type(ty, 0)).last();
    let image = element.and_then(|ty| pool.type_operation(ty)).filter(|ty| ty.is(Code::TypeImage));
    image.and_then(|image| image.operands.get(SAMPLED)?.literal()) == Some(STORAGE_IMAGE)
}
