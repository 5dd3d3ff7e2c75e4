//! Reports on divergence, live values, register pressure and resources.

use super::flow::flow_graph;
use super::{Graph, Printer, Subject, member};
use kernmill_engine::{Block, Inst, Meter, Type};
use kernmill_systems::OptionSpec;
use kernmill_systems::analysis::{Caution, Liveness, Loops, Pressure, Resource, ResourceKind, Uniformity, Words};
use serde_json::{Value, json};
use std::fmt::Write;

const PRECISE: OptionSpec = OptionSpec::switch("precise", false);
/// The lists of all blocks together can be quadratic in size, so a longer one is cut.
const MAX_VALUES: OptionSpec = OptionSpec::number("max-values", 1000);

pub(super) const UNIFORMITY: Printer = Printer {
    name: "uniformity",
    options: &[PRECISE],
    text: |subject| each_block(subject, divergence_text(subject)),
    json: |subject| {
        let (function, loops) = (subject.function, Loops::new(subject.function, subject.dominators));
        let (uniformity, blocks) = (uniformity(subject, &loops), subject.dominators.order().iter().copied());
        let insts = function.params().chain(blocks.clone().flat_map(|block| function.insts(block)));
        let values = names(subject, insts.filter(|&inst| is_divergent_value(subject, &uniformity, inst)));
        let branches = blocks.filter(|&block| uniformity.is_divergent_branch(function, block));
        let loops = loops.all().filter(|&l| uniformity.is_divergent_loop(l)).map(|l| subject.name(loops.header(l)));
        let (branches, loops): (Vec<_>, Vec<_>) =
            (branches.map(|block| subject.name(block)).collect(), loops.collect());
        member("divergent", &json!({ "values": values, "branches": branches, "loops": loops }))
    },
    graph: |subject| flow_graph(subject, divergence_text(subject)),
};

pub(super) const LIVENESS: Printer = Printer {
    name: "liveness",
    options: &[MAX_VALUES],
    text: |subject| each_block(subject, liveness_text(subject)),
    json: |subject| {
        let live = live_values(subject);
        let row = |&block: &Block| {
            let [(live_in, cuts_in), (live_out, cuts_out)] = live(block);
            json!({ "block": subject.name(block), "in": live_in, "out": live_out, "cut": cuts_in || cuts_out })
        };
        member("liveness", &subject.dominators.order().iter().map(row).collect::<Vec<_>>())
    },
    graph: |subject| flow_graph(subject, liveness_text(subject)),
};

pub(super) const PRESSURE: Printer = Printer {
    name: "pressure",
    options: &[],
    text: |subject| {
        let (function, lanes) = (subject.function, Lanes::of(subject));
        let Words { divergent, uniform, .. } = lanes.pressure.peak();
        let peak = lanes.pressure.peak_place().map_or(String::new(), |inst| {
            let values = names(subject, lanes.liveness.live_after(function, inst).into_iter()).join(" ");
            format!(
                "  peak: {divergent} divergent and {uniform} uniform words after {}: {values}\n",
                place(subject, inst)
            )
        });
        peak + &each_block(subject, pressure_text(subject, lanes))
    },
    json: |subject| {
        let (function, lanes) = (subject.function, Lanes::of(subject));
        let peak = lanes.pressure.peak_place().map(|inst| {
            let value = |&value: &Inst| {
                let Words { divergent, uniform, .. } = Words::of(function, &lanes.uniformity, value);
                json!({ "value": subject.value_name(value), "divergent": divergent, "uniform": uniform })
            };
            let values: Vec<_> = lanes.liveness.live_after(function, inst).iter().map(value).collect();
            let Words { divergent, uniform, .. } = lanes.pressure.peak();
            json!({ "after": place(subject, inst), "divergent": divergent, "uniform": uniform, "values": values })
        });
        let row = |&block: &Block| {
            let words = function.insts(block).map(|inst| lanes.pressure.after(inst));
            let (divergent, uniform): (Vec<_>, Vec<_>) = words.map(|words| (words.divergent, words.uniform)).unzip();
            json!({ "block": subject.name(block), "divergent": divergent, "uniform": uniform })
        };
        let blocks: Vec<_> = subject.dominators.order().iter().map(row).collect();
        member("pressure", &json!({ "peak": peak, "vector": lanes.pressure.most().vector, "blocks": blocks }))
    },
    graph: |subject| flow_graph(subject, pressure_text(subject, Lanes::of(subject))),
};

pub(super) const RESOURCES: Printer = Printer {
    name: "resources",
    options: &[],
    text: |subject| match subject.resources() {
        Some(resources) => resources.iter().map(|resource| format!("  {}\n", resource_text(resource))).collect(),
        None => "  counted with its callers\n".into(),
    },
    json: |subject| {
        member("resources", &subject.resources().map(|all| all.iter().map(resource_json).collect::<Vec<_>>()))
    },
    graph: |subject| {
        let mut graph = Graph { nodes: vec![("function".into(), subject.function.name().into())], edges: Vec::new() };
        for (index, resource) in subject.resources().unwrap_or_default().iter().enumerate() {
            graph.nodes.push((index.to_string(), resource_text(resource)));
            graph.edges.extend(resource.is_read.then(|| (index.to_string(), "function".into())));
            graph.edges.extend(resource.is_written.then(|| ("function".into(), index.to_string())));
        }
        graph
    },
};

/// What tells how a function uses registers.
pub struct Lanes {
    pub loops: Loops,
    pub uniformity: Uniformity,
    pub liveness: Liveness,
    pub pressure: Pressure,
}

impl Lanes {
    pub fn new(function: &kernmill_engine::Function, dominators: &kernmill_systems::analysis::Dominators) -> Self {
        let (loops, meter) = (Loops::new(function, dominators), Meter::default());
        let uniformity = Uniformity::new(function, dominators, &loops, Caution::Sound, &meter);
        let liveness = Liveness::new(function, dominators, &loops, &meter);
        let pressure = Pressure::new(function, dominators, &loops, &uniformity, &liveness);
        Self { loops, uniformity, liveness, pressure }
    }

    fn of(subject: &Subject) -> Self {
        Self::new(subject.function, subject.dominators)
    }
}

fn each_block(subject: &Subject, text: impl Fn(Block) -> String) -> String {
    subject.dominators.order().iter().map(|&block| text(block)).collect()
}

fn names<'a>(subject: &'a Subject, values: impl Iterator<Item = Inst>) -> Vec<&'a str> {
    values.map(|value| subject.value_name(value)).collect()
}

fn place(subject: &Subject, inst: Inst) -> String {
    let block = subject.function.block_of(inst);
    format!("{}:{}", subject.name(block), subject.function.insts(block).take_while(|&other| other != inst).count())
}

fn uniformity(subject: &Subject, loops: &Loops) -> Uniformity {
    let caution = if subject.options.switch(PRECISE.name) { Caution::Sound } else { Caution::BackEnd };
    Uniformity::new(subject.function, subject.dominators, loops, caution, &Meter::default())
}

fn is_divergent_value(subject: &Subject, uniformity: &Uniformity, inst: Inst) -> bool {
    subject.function.ty(inst) != Type::VOID && uniformity.is_divergent(inst)
}

fn divergence_text<'a>(subject: &'a Subject) -> impl Fn(Block) -> String + 'a {
    let (function, loops) = (subject.function, Loops::new(subject.function, subject.dominators));
    let uniformity = uniformity(subject, &loops);
    move |block| {
        let is_left_apart = loops.headed_by(block).is_some_and(|l| uniformity.is_divergent_loop(l));
        let mut text = format!("  {}:{}\n", subject.name(block), if is_left_apart { " divergent loop" } else { "" });
        for inst in function.params().filter(|_| block == Block::ENTRY).chain(function.insts(block)) {
            let parts_lanes = inst == function.terminator(block) && uniformity.is_divergent_branch(function, block);
            let mark = if parts_lanes || is_divergent_value(subject, &uniformity, inst) { "divergent" } else { "" };
            _ = writeln!(text, "    {mark:9} {}", subject.listing.lines[inst].text);
        }
        text
    }
}

/// For the start and the end of a block: the live values, and whether there are more.
fn live_values<'a>(subject: &'a Subject) -> impl Fn(Block) -> [(Vec<&'a str>, bool); 2] + 'a {
    let (loops, most) = (Loops::new(subject.function, subject.dominators), subject.options.number(MAX_VALUES.name));
    let liveness = Liveness::new(subject.function, subject.dominators, &loops, &Meter::default());
    move |block| {
        let cut = |mut values: &mut dyn Iterator<Item = Inst>| {
            (names(subject, (&mut values).take(most)), values.next().is_some())
        };
        [cut(&mut liveness.live_in(block)), cut(&mut liveness.live_out(block))]
    }
}

fn liveness_text<'a>(subject: &'a Subject) -> impl Fn(Block) -> String + 'a {
    let live = live_values(subject);
    move |block| {
        let [live_in, live_out] =
            live(block).map(|(values, is_cut)| values.join(" ") + if is_cut { " ..." } else { "" });
        format!("  {}:\n    in: {live_in}\n    out: {live_out}\n", subject.name(block))
    }
}

fn pressure_text<'a>(subject: &'a Subject, lanes: Lanes) -> impl Fn(Block) -> String + 'a {
    move |block| {
        let mut text = format!("  {}:\n", subject.name(block));
        for inst in subject.function.insts(block) {
            let Words { divergent, uniform, .. } = lanes.pressure.after(inst);
            _ = writeln!(text, "    {divergent:4} {uniform:4}  {}", subject.listing.lines[inst].text);
        }
        text
    }
}

fn kind_name(kind: ResourceKind) -> &'static str {
    match kind {
        ResourceKind::Binding { .. } => "binding",
        ResourceKind::PushConstant => "push_constant",
        ResourceKind::Input => "input",
        ResourceKind::Output => "output",
        ResourceKind::Argument(_) => "argument",
        ResourceKind::Workgroup => "workgroup",
        _ => "global",
    }
}

/// Its kind, its numbers and its name.
pub fn resource_label(resource: &Resource) -> String {
    let label = match (resource.kind, resource.location) {
        (ResourceKind::Binding { set, binding }, _) => format!("set {set} binding {binding}"),
        (ResourceKind::Argument(index), _) => format!("argument {index}"),
        (kind, Some(location)) => format!("{} {location}", kind_name(kind)),
        (kind, None) => kind_name(kind).replace('_', " "),
    };
    if resource.name.is_empty() { label } else { format!("{label} `{}`", resource.name.escape_debug()) }
}

pub fn resource_text(resource: &Resource) -> String {
    let usage = match (resource.is_read, resource.is_written) {
        (true, true) => "read and written",
        (true, false) => "read",
        (false, true) => "written",
        (false, false) => "only its size or address is used",
    };
    format!("{}: {usage}", resource_label(resource))
}

pub fn resource_json(resource: &Resource) -> Value {
    let Resource { name, is_read, is_written, .. } = resource;
    let mut row = json!({ "kind": kind_name(resource.kind), "name": name, "read": is_read, "written": is_written });
    match (resource.kind, resource.location) {
        (ResourceKind::Binding { set, binding }, _) => (row["set"], row["binding"]) = (set.into(), binding.into()),
        (ResourceKind::Argument(index), _) => row["index"] = index.into(),
        (_, Some(location)) => row["location"] = location.into(),
        (_, None) => {}
    }
    row
}
