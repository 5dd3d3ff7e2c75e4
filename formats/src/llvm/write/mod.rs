//! The writer. It copies the top-level items that are still wanted and prints the bodies, in parallel jobs whose
//! outputs are handed on in order. What passes made necessary, such as tables and inlined locations, goes at the end.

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
use crate::relay::relay;
use crate::{Line, Listing, Sink, WriteError};
use kernmill_engine::{Column, Function, Global, Module, Tuning};
use numbering::{Numbering, Stretch};
use printer::{Context, Needs, Printer};
use std::borrow::Cow;

/// The instructions in one job, and what a copied byte costs next to one.
const JOB_INSTRUCTIONS: usize = 1 << 12;
const BYTES_PER_STEP: usize = 64;

/// Nodes that stand together in this much text go from the input to the sink without a copy.
const LONG_RUN: usize = 1 << 15;

#[derive(Clone, Copy)]
enum Task<'a> {
    Item(&'a Item),
    /// The declaration or the header of a global that was made in memory.
    Made(Global, Option<&'a Function>),
    Body(&'a Function),
    LineBreak,
    MadeTypes,
    Stretch(&'a Function, &'a Numbering, Stretch),
}

pub fn write(module: &Module, tuning: Tuning, sink: Sink<'_>) -> Result<(), WriteError> {
    let (size, job_size) = (module.inst_count(), tuning.piece(JOB_INSTRUCTIONS));
    let context = Context::new(module, &module.functions);
    let large = module.functions.iter().filter(|function| function.inst_count() > job_size * 2).collect();
    let large = tuning.map(size, large, |function| (function, Numbering::new(context.syntax, function, job_size)));
    let (jobs, mut needs) = (plan(&context, module, &large, job_size), Needs::default());
    let mut is_empty = true;
    let take = |(printed, copied, needed): (Vec<u8>, &[u8], Needs)| {
        is_empty &= printed.is_empty();
        needs.merge(needed);
        if let Some(error) = needs.error.take() {
            return Err(error);
        }
        sink(Cow::Owned(printed)).and_then(|()| sink(Cow::Borrowed(copied)))
    };
    relay(tuning, jobs.len() * job_size, jobs, |_| Printer::new(&context), print, take)?;
    let mut printer = Printer { needs, ..Printer::new(&context) };
    printer.additions();
    printer.reachable_nodes();
    // An empty file is what a tool that failed leaves behind, and the command refuses it as input.
    if is_empty && printer.out.is_empty() {
        printer.put("; This module is empty.\n");
    }
    match printer.needs.error {
        Some(error) => Err(error),
        None => sink(Cow::Owned(printer.out)),
    }
}

#[derive(Default)]
struct Job<'a> {
    tasks: Vec<Task<'a>>,
    steps: usize,
    /// An estimate of its output.
    bytes: usize,
    /// Text of the input that follows its output.
    copied: &'a [u8],
}

fn plan<'a>(
    context: &Context<'a>,
    module: &'a Module,
    large: &'a [(&'a Function, Numbering)],
    job_size: usize,
) -> Vec<Job<'a>> {
    let mut jobs = Jobs { done: Vec::new(), open: Job::default(), size: job_size };
    let mut bodies = Column::filled(module.pool().globals().len(), None);
    module.functions.iter().for_each(|function| bodies[function.global()] = Some((function, None)));
    large.iter().for_each(|(function, numbering)| bodies[function.global()] = Some((function, Some(numbering))));

    let add_body = |jobs: &mut Jobs<'a>, global: Global| match bodies[global] {
        Some((function, None)) => {
            jobs.add(Task::Body(function), function.inst_count(), likely_bytes(context, function))
        }
        Some((function, Some(numbering))) => {
            let bytes = likely_bytes(context, function) / (numbering.stretches().count() - 1).max(1);
            numbering.stretches().for_each(|it| jobs.add(Task::Stretch(function, numbering, it), job_size, bytes));
        }
        None => {}
    };
    jobs.add(Task::MadeTypes, 0, 0);
    let mut previous = None;
    for item in context.syntax.into_iter().flat_map(|syntax| &syntax.items).filter(|item| context.keeps(item)) {
        let (group, is_definition) = (group_of(item.kind), item.kind == ItemKind::Definition);
        if previous.replace(group).is_some_and(|it| it != group || is_definition) {
            jobs.add(Task::LineBreak, 0, 1);
        }
        if item.kind == ItemKind::PlainNodes && item.span.len() >= LONG_RUN {
            jobs.close(item.span.of(context.text));
        } else {
            jobs.add(Task::Item(item), 0, item.span.len() - if is_definition { item.body.len() } else { 0 });
        }
        jobs.add(Task::LineBreak, 0, 1);
        item.global.into_iter().for_each(|global| add_body(&mut jobs, global));
    }
    let made = module.pool().globals().iter().skip(context.syntax.map_or(0, |syntax| syntax.globals.len()));
    for (global, _) in made.filter(|(_, data)| !data.is_removed) {
        jobs.add(Task::Made(global, bodies[global].map(|body| body.0)), 1, 0);
        add_body(&mut jobs, global);
    }
    jobs.close(&[]);
    jobs.done
}

struct Jobs<'a> {
    done: Vec<Job<'a>>,
    open: Job<'a>,
    /// The steps in one.
    size: usize,
}

impl<'a> Jobs<'a> {
    fn add(&mut self, task: Task<'a>, instructions: usize, bytes: usize) {
        if self.open.steps >= self.size {
            self.close(&[]);
        }
        if self.open.tasks.capacity() == 0 {
            self.open.tasks.reserve(self.done.last().map_or(0, |last| last.tasks.len() * 2));
        }
        self.open.tasks.push(task);
        self.open.steps += instructions.max(bytes / BYTES_PER_STEP);
        self.open.bytes += bytes + bytes / 16;
    }

    fn close(&mut self, copied: &'a [u8]) {
        self.done.push(Job { copied, ..std::mem::take(&mut self.open) });
    }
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

fn print<'a>(printer: &mut Printer<'_>, job: Job<'a>) -> (Vec<u8>, &'a [u8], Needs) {
    let context = printer.context;
    // With few different sizes, the allocator hands back a buffer that was just freed.
    printer.out = Vec::with_capacity(job.bytes.next_power_of_two());
    for task in job.tasks {
        match task {
            Task::Item(item) => printer.item(item),
            Task::MadeTypes => printer.made_types(),
            Task::LineBreak => printer.byte(b'\n'),
            Task::Made(global, body) => printer.made_global(global, body),
            Task::Body(function) => {
                let numbering = Numbering::new(context.syntax, function, usize::MAX);
                numbering.stretches().for_each(|stretch| printer.body(function, &numbering).stretch(stretch));
            }
            Task::Stretch(function, numbering, stretch) => printer.body(function, numbering).stretch(stretch),
        }
    }
    printer.note_named_nodes();
    (std::mem::take(&mut printer.out), job.copied, std::mem::take(&mut printer.needs))
}

pub fn list(module: &Module, function: &Function) -> Listing {
    let context = Context::for_listing(module, function);
    let numbering = Numbering::new(Syntax::of(module), function, usize::MAX);
    let mut printer = Printer::new(&context);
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
