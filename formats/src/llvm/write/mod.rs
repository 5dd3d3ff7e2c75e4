//! The writer. It copies the top-level items that are still wanted and prints the bodies, in parallel jobs whose
//! outputs are simply joined. What passes made necessary, such as tables and inlined locations, goes at the end.

mod constants;
mod debug;
mod instructions;
mod locations;
mod numbering;
mod printer;
mod synthesis;
mod text;
mod types;

pub use types::quoted_type;

use super::lexer::unescape;
use super::syntax::{Item, ItemKind, Syntax};
use crate::{Line, Listing, Pieces, WriteError};
use kernmill_engine::{Column, Function, Global, Module, Tuning};
use numbering::{Numbering, Stretch};
use printer::{Context, Needs, Printer};

/// The instructions in one job, and what a copied byte costs next to one.
const JOB_INSTRUCTIONS: usize = 1 << 14;
const BYTES_PER_STEP: usize = 256;

#[derive(Clone, Copy)]
enum Task<'a> {
    /// With whether a blank line goes before it.
    Item(&'a Item, bool),
    /// The declaration or the header of a global that was made in memory.
    Made(Global, Option<&'a Function>),
    Body(&'a Function),
    Stretch(&'a Function, &'a Numbering, Stretch),
}

pub fn write(module: &Module, tuning: Tuning) -> Result<Pieces, WriteError> {
    let (size, job_size) = (module.inst_count(), tuning.piece(JOB_INSTRUCTIONS));
    let context = Context::new(module, &module.functions);
    let large = module.functions.iter().filter(|function| function.inst_count() > job_size * 2).collect();
    let large = tuning.map(size, large, |function| (function, Numbering::new(context.syntax, function, job_size)));
    let jobs = plan(&context, module, &large, job_size);
    let printed = tuning.map(jobs.len() * job_size, jobs, |job| print(&context, job));
    let (mut pieces, mut needs) = (Vec::with_capacity(printed.len() + 1), Needs::default());
    for (piece, needed) in printed {
        pieces.push(piece);
        needs.merge(needed);
    }
    let mut printer = Printer { needs, ..Printer::new(&context, 0) };
    printer.additions();
    printer.reachable_nodes(&pieces);
    pieces.push(printer.out);
    match printer.needs.unspellable {
        Some(what) => Err(WriteError(format!("LLVM IR has no way to spell {what}"))),
        None => Ok(pieces),
    }
}

#[derive(Default)]
struct Job<'a> {
    tasks: Vec<Task<'a>>,
    steps: usize,
    /// An estimate of its output.
    bytes: usize,
}

fn plan<'a>(
    context: &Context<'a>,
    module: &'a Module,
    large: &'a [(&'a Function, Numbering)],
    job_size: usize,
) -> Vec<Job<'a>> {
    let mut jobs: Vec<Job<'a>> = Vec::new();
    let mut add = |task: Task<'a>, instructions: usize, bytes: usize| {
        if jobs.last().is_none_or(|job| job.steps >= job_size) {
            jobs.push(Job::default());
        }
        let job = jobs.last_mut().expect("there is a job by now");
        job.tasks.push(task);
        job.steps += 1 + instructions.max(bytes / BYTES_PER_STEP);
        job.bytes += bytes + bytes / 16 + 2;
    };
    let mut bodies = Column::filled(module.pool().globals().len(), None);
    module.functions.iter().for_each(|function| bodies[function.global()] = Some((function, None)));
    large.iter().for_each(|(function, numbering)| bodies[function.global()] = Some((function, Some(numbering))));

    let mut previous = None;
    let items = context.syntax.into_iter().flat_map(|syntax| &syntax.items).filter(|item| context.keeps(item));
    let items = items.map(|item| {
        let group = group_of(item.kind);
        let is_apart = previous.replace(group).is_some_and(|it| it != group || item.kind == ItemKind::Definition);
        (
            Task::Item(item, is_apart),
            item.global,
            item.span.len() - if item.kind == ItemKind::Definition { item.body.len() } else { 0 },
        )
    });
    let made = module.pool().globals().iter().skip(context.syntax.map_or(0, |syntax| syntax.globals.len()));
    let made = made
        .filter(|(_, data)| !data.is_removed)
        .map(|(global, _)| (Task::Made(global, bodies[global].map(|body| body.0)), Some(global), 0));
    for (task, global, bytes) in items.chain(made) {
        add(task, 0, bytes);
        match global.and_then(|global| bodies[global]) {
            Some((function, None)) => add(Task::Body(function), function.inst_count(), likely_bytes(context, function)),
            Some((function, Some(numbering))) => {
                let bytes = likely_bytes(context, function) / (numbering.stretches().count() - 1).max(1);
                numbering
                    .stretches()
                    .for_each(|stretch| add(Task::Stretch(function, numbering, stretch), job_size, bytes));
            }
            None => {}
        }
    }
    jobs
}

/// Fresh memory is dear, so a buffer is sized by the body's text unless passes have shrunk it or there was none.
fn likely_bytes(context: &Context<'_>, function: &Function) -> usize {
    let most = function.inst_count() * if function.has_debug_records() { 128 } else { 72 };
    context.syntax.and_then(|it| it.globals.get(function.global())).map_or(most, |written| most.min(written.body.len()))
}

/// Items of one group have no blank line between them.
fn group_of(kind: ItemKind) -> ItemKind {
    match kind {
        ItemKind::PlainNodes => ItemKind::Node,
        ItemKind::Target => ItemKind::Other,
        other => other,
    }
}

fn print(context: &Context<'_>, job: Job<'_>) -> (Vec<u8>, Needs) {
    let mut printer = Printer::new(context, job.bytes);
    for task in job.tasks {
        match task {
            Task::Item(item, is_apart) => printer.item(item, is_apart),
            Task::Made(global, body) => printer.made_global(global, body),
            Task::Body(function) => {
                let numbering = Numbering::new(context.syntax, function, usize::MAX);
                numbering.stretches().for_each(|stretch| printer.body(function, &numbering).stretch(stretch));
            }
            Task::Stretch(function, numbering, stretch) => printer.body(function, numbering).stretch(stretch),
        }
    }
    (printer.out, printer.needs)
}

pub fn list(module: &Module, function: &Function) -> Listing {
    let context = Context::for_listing(module, function);
    let numbering = Numbering::new(Syntax::of(module), function, usize::MAX);
    let mut printer = Printer::new(&context, 0);
    let mut body = printer.body(function, &numbering);
    let mut listing = Listing {
        block_names: Column::filled(function.block_bound(), String::new()),
        lines: Column::filled(function.inst_bound(), Line::default()),
    };
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes.trim_ascii()).into_owned();
    for block in function.blocks() {
        let label = body.capture(|body| body.block(block));
        let quoted = label.strip_prefix(b"%\"").and_then(|name| name.strip_suffix(b"\""));
        listing.block_names[block] = String::from_utf8_lossy(&unescape(quoted.unwrap_or(&label[1..]))).into_owned();
    }
    for inst in function.params().chain(function.blocks().flat_map(|block| function.insts_with_debug(block))) {
        let has_result = function.ty(inst) != kernmill_engine::Type::VOID;
        let name = if has_result { lossy(&body.capture(|body| body.value(inst.into()))) } else { String::new() };
        let text = lossy(&body.capture(|body| body.listed(inst)));
        listing.lines[inst] = Line { name, text: text.lines().map(str::trim).collect::<Vec<_>>().join(" ") };
    }
    listing
}
