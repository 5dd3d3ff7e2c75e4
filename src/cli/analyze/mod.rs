//! `kernmill analyze`

mod flow;
pub mod gpu;
pub mod memory;
mod scev;

use crate::passes::Passes;
use crate::staged::Staged;
use crate::threads::Threads;
use crate::{WrongCall, files};
use anyhow::Result;
use kernmill_engine::{Block, Function, FunctionTraits, Inst};
use kernmill_formats::Listing;
use kernmill_systems::analysis::{Dominators, ModuleResources, Resource};
use kernmill_systems::{OptionSpec, Options, Pipeline};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// SPIR-V or textual LLVM IR, or - for standard input
    input: PathBuf,
    /// One of rpo, dom, postdom, loops, memory, scev, uniformity, liveness, pressure and resources, with options as in 'scev<max-values=500>'
    #[arg(long, value_name = "ANALYSIS")]
    print: String,
    /// Only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Print JSON
    #[arg(long, conflicts_with = "dot")]
    json: bool,
    /// Print a Graphviz graph per function
    #[arg(long)]
    dot: bool,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    passes: Passes,
}

/// The function that a report is about.
pub struct Subject<'a> {
    pub function: &'a Function,
    pub dominators: &'a Dominators,
    pub listing: &'a Listing,
    pub options: &'a Options,
    /// Only for the report on resources.
    pub module_resources: Option<&'a ModuleResources>,
}

impl Subject<'_> {
    fn name(&self, block: Block) -> &str {
        &self.listing.block_names[block]
    }

    fn value_name(&self, inst: Inst) -> &str {
        self.listing.value_name(inst)
    }

    /// `None` for a function that is called, unless it is a kernel.
    fn resources(&self) -> Option<Vec<Resource>> {
        let (function, all) = (self.function, self.module_resources?);
        let is_root = function.traits().contains(FunctionTraits::KERNEL) || !all.is_called(function.global());
        is_root.then(|| all.list(&function.pool, function.global()))
    }
}

/// One way to print each analysis.
struct Printer {
    name: &'static str,
    options: &'static [OptionSpec],
    text: fn(&Subject) -> String,
    /// The members of the function's object, without its braces.
    json: fn(&Subject) -> String,
    graph: fn(&Subject) -> Graph,
}

static PRINTERS: &[Printer] = &[
    flow::RPO,
    flow::DOM,
    flow::POSTDOM,
    flow::LOOPS,
    memory::MEMORY,
    scev::SCEV,
    gpu::UNIFORMITY,
    gpu::LIVENESS,
    gpu::PRESSURE,
    gpu::RESOURCES,
];

/// Nodes have a name and a label.
#[derive(Default)]
struct Graph {
    nodes: Vec<(String, String)>,
    edges: Vec<(String, String)>,
}

impl Graph {
    fn to_dot(&self, title: &str) -> String {
        let quoted =
            |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\l"));
        let mut dot = format!("digraph {} {{\n  node [shape=box];\n", quoted(title));
        dot.extend(self.nodes.iter().map(|(name, label)| format!("  {} [label={}];\n", quoted(name), quoted(label))));
        dot.extend(self.edges.iter().map(|(from, to)| format!("  {} -> {};\n", quoted(from), quoted(to))));
        dot + "}\n"
    }
}

/// One member of a JSON object.
fn member(key: &str, value: &impl serde::Serialize) -> String {
    format!("\"{key}\":{}", serde_json::to_string(value).expect("reports hold only strings, numbers and lists"))
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (printer, options) = choose_printer(&arguments.print).map_err(WrongCall)?;
    let pipeline: Pipeline = arguments.passes.optimizer()?.pipeline().parse()?;
    let mut staged = Staged::read(&arguments.input, &arguments.threads, &arguments.passes)?;
    staged.run(&pipeline)?;
    let (module, tuning) = (&staged.module, staged.tuning);
    let functions = choose_functions(&module.functions, arguments.function.as_deref())?;
    let resources = (printer.name == gpu::RESOURCES.name).then(|| ModuleResources::of(module, tuning));

    let reports = tuning.map(module.inst_count(), functions, |function| {
        let (dominators, listing) = (&Dominators::new(function, tuning), &kernmill_formats::list(module, function));
        let subject =
            Subject { function, dominators, listing, options: &options, module_resources: resources.as_ref() };
        match (arguments.json, arguments.dot) {
            (true, _) => format!("{{{},{}}}", member("name", &function.name()), (printer.json)(&subject)),
            (_, true) => (printer.graph)(&subject).to_dot(&function.name()),
            _ => format!("function {}\n{}", function.name(), (printer.text)(&subject)),
        }
    });
    files::print(|out| match arguments.json {
        true => writeln!(out, "{{\"functions\":[\n{}\n]}}", reports.join(",\n")),
        false => write!(out, "{}", reports.join("\n")),
    })
}

fn choose_printer(request: &str) -> Result<(&'static Printer, Options), String> {
    let (name, options) = Options::split(request).map_err(|error| error.0)?;
    let Some(printer) = PRINTERS.iter().find(|printer| printer.name == name) else {
        let known: Vec<&str> = PRINTERS.iter().map(|printer| printer.name).collect();
        return Err(format!("there is no analysis `{name}`; the analyses are {}", known.join(", ")));
    };
    Ok((printer, Options::parse(name, printer.options, options).map_err(|error| error.0)?))
}

/// All functions, or those of that name, which may have its sigil.
pub fn choose_functions<'a>(all: &'a [Function], name: Option<&str>) -> Result<Vec<&'a Function>, WrongCall> {
    const LISTED: usize = 20;
    let Some(name) = name else { return Ok(all.iter().collect()) };
    let is_it =
        |function: &&Function| function.name() == name || Some(&*function.name()) == name.strip_prefix(['@', '%']);
    let chosen: Vec<&Function> = all.iter().filter(is_it).collect();
    if chosen.is_empty() {
        let known: Vec<_> = all.iter().take(LISTED).map(Function::name).collect();
        let more = if all.len() > LISTED { format!(" and {} more", all.len() - LISTED) } else { String::new() };
        return Err(WrongCall(format!(
            "no function `{name}` is defined; the module defines {}{more}",
            known.join(", ")
        )));
    }
    Ok(chosen)
}
