//! The worst few of everything, for one entry point.

use super::findings::{Finding, Peak, Reason, Topic};
use super::origins::{Origin, Origins, Site, Spot, Trail};
use crate::analyze::gpu::resource_json;
use kernmill_engine::{Function, Global, Inst, Module};
use kernmill_formats::Listing;
use kernmill_systems::analysis::{EntryPoint, ModuleResources, Resource, Words};
use serde::Serialize;
use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// An optimized function with what was found in it.
pub struct Surveyed<'a> {
    pub function: &'a Function,
    pub trail: &'a Trail,
    pub peak: Option<Peak>,
    pub findings: Vec<Finding>,
    pub listing: OnceCell<Listing>,
}

#[derive(Serialize)]
pub struct Entry {
    pub name: String,
    pub stage: String,
    pub instructions: usize,
    #[serde(serialize_with = "serialize_resources")]
    pub resources: Vec<Resource>,
    pub pressure: Option<PressureRow>,
    pub divergent_branches: Worst,
    pub divergent_loops: Worst,
    pub callees: Vec<CalleeRow>,
    pub locals_in_memory: Worst,
    pub loops_not_unrolled: Worst,
    pub loads_in_loops: Worst,
    pub warnings: Worst,
}

pub fn serialize_resources<S: serde::Serializer>(resources: &[Resource], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(resources.iter().map(resource_json))
}

#[derive(Serialize)]
pub struct PressureRow {
    pub divergent: u32,
    pub uniform: u32,
    /// The most divergent words and uniform floats, wherever that is.
    pub vector: u32,
    pub at: Site,
    pub holders: Vec<HolderRow>,
}

#[derive(Serialize)]
pub struct HolderRow {
    pub at: Site,
    pub values: usize,
    pub divergent: u32,
    pub uniform: u32,
}

#[derive(Serialize)]
pub struct CalleeRow {
    pub name: String,
    /// With what it calls.
    pub instructions: usize,
    pub own: usize,
}

#[derive(Serialize)]
pub struct Worst {
    pub total: usize,
    pub worst: Vec<Row>,
}

/// The findings of one kind at one place.
#[derive(Serialize)]
pub struct Row {
    pub at: Site,
    /// How many there are, as after inlining or unrolling.
    pub copies: usize,
    pub size: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    #[serde(skip)]
    pub phrase: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Site>,
}

pub struct Summarizer<'a> {
    pub module: &'a Module,
    pub origins: &'a Origins,
    pub resources: &'a ModuleResources,
    pub surveyed: BTreeMap<Global, Surveyed<'a>>,
    /// How many rows each list keeps.
    pub top: usize,
}

impl Summarizer<'_> {
    /// It covers the functions that the entry point still calls too.
    pub fn entry(&self, entry: EntryPoint) -> Entry {
        let reached = self.resources.reached_from(entry.function);
        let parts: Vec<&Surveyed> = reached.iter().filter_map(|function| self.surveyed.get(function)).collect();
        Entry {
            name: entry.name,
            stage: entry.stage,
            instructions: parts.iter().map(|part| part.function.inst_count()).sum(),
            resources: self.resources.list(self.module.pool(), entry.function),
            pressure: self.pressure(&parts),
            divergent_branches: self.worst(&parts, Topic::Branch),
            divergent_loops: self.worst(&parts, Topic::Loop),
            callees: self.callees(&parts, entry.function),
            locals_in_memory: self.worst(&parts, Topic::Local),
            loops_not_unrolled: self.worst(&parts, Topic::HintedLoop),
            loads_in_loops: self.worst(&parts, Topic::Load),
            warnings: self.worst(&parts, Topic::Warning),
        }
    }

    fn origin(&self, part: &Surveyed, inst: Inst) -> Option<Origin> {
        self.origins.of(part.function, part.trail, inst)
    }

    fn pressure(&self, parts: &[&Surveyed]) -> Option<PressureRow> {
        let peaks = parts.iter().filter_map(|&part| Some((part, part.peak.as_ref()?)));
        let (part, peak) = peaks.clone().max_by_key(|(_, peak)| peak.words)?;
        let mut holders: BTreeMap<Spot, (Words, usize, Origin)> = BTreeMap::new();
        for &(value, words) in peak.values.iter().filter(|(_, words)| *words != Words::default()) {
            let Some(origin) = self.origin(part, value) else { continue };
            let holder = holders.entry(self.origins.coarse_spot(origin)).or_insert((Words::default(), 0, origin));
            *holder = (holder.0 + words, holder.1 + 1, holder.2);
        }
        let mut holders: Vec<_> = holders.into_values().collect();
        holders.sort_by_key(|&(words, ..)| Reverse(words));
        let row = |(Words { divergent, uniform, .. }, values, origin)| HolderRow {
            at: self.origins.site(origin),
            values,
            divergent,
            uniform,
        };
        Some(PressureRow {
            divergent: peak.words.divergent,
            uniform: peak.words.uniform,
            vector: peaks.map(|(_, peak)| peak.most_vector_words).max()?,
            at: self.origins.site(self.origin(part, peak.at)?),
            holders: holders.into_iter().take(self.top).map(row).collect(),
        })
    }

    fn callees(&self, parts: &[&Surveyed], entry: Global) -> Vec<CalleeRow> {
        let mut sizes: BTreeMap<Global, [usize; 2]> = BTreeMap::new();
        for (callee, [all, own]) in parts.iter().flat_map(|part| self.origins.sizes(part.function, part.trail)) {
            let sums = sizes.entry(callee).or_default();
            *sums = [sums[0] + all, sums[1] + own];
        }
        let mut sizes: Vec<_> = sizes.into_iter().filter(|&(callee, _)| callee != entry).collect();
        sizes.sort_by_key(|&(_, size)| Reverse(size));
        let name = |callee| self.origins.input.pool().global_name(callee).into();
        let rows =
            sizes.into_iter().map(|(callee, [instructions, own])| CalleeRow { name: name(callee), instructions, own });
        rows.take(self.top).collect()
    }

    fn worst(&self, parts: &[&Surveyed], topic: Topic) -> Worst {
        struct Group<'a> {
            part: &'a Surveyed<'a>,
            first: Finding,
            origin: Origin,
            copies: usize,
            size: usize,
        }
        let mut groups: BTreeMap<(Spot, Option<Reason>), Group> = BTreeMap::new();
        for &part in parts {
            for &finding in part.findings.iter().filter(|finding| finding.topic == topic) {
                let Some(origin) = self.origin(part, finding.at) else { continue };
                // Front ends give all the variables of a function the same line.
                let spot = if topic == Topic::Local { Spot::Inst(origin) } else { self.origins.spot(origin) };
                let group = Group { part, first: finding, origin, copies: 0, size: 0 };
                let group = groups.entry((spot, finding.reason)).or_insert(group);
                group.copies += 1;
                group.size =
                    if topic == Topic::Load { group.size.max(finding.size) } else { group.size + finding.size };
            }
        }
        let mut groups: Vec<Group> = groups.into_values().collect();
        let total = groups.iter().map(|group| group.copies).sum();
        groups.sort_by_key(|group| {
            Reverse((topic == Topic::Load && group.first.cause.is_some(), group.size, group.copies))
        });
        let row = |Group { part, first, origin, copies, size }| {
            let listing = || part.listing.get_or_init(|| kernmill_formats::list(self.module, part.function));
            Row {
                at: self.origins.site(origin),
                copies,
                size,
                variable: (topic == Topic::Local).then(|| {
                    self.origins.variable_name(origin).unwrap_or_else(|| listing().value_name(first.at).into())
                }),
                reason: first.reason.map(|(name, _)| name),
                phrase: first.reason.map(|(_, phrase)| phrase),
                cause: first.cause.and_then(|cause| self.origin(part, cause)).map(|cause| self.origins.site(cause)),
            }
        };
        Worst { total, worst: groups.into_iter().take(self.top).map(row).collect() }
    }
}
