//! The report on scalar evolution.

use super::flow::flow_graph;
use super::{Printer, Subject, member};
use kernmill_engine::{Value, ValueKind};
use kernmill_systems::Job;
use kernmill_systems::analysis::scev::{self, LoopReport, Names, Report, ValueReport};
use serde::Serialize;
use std::collections::HashMap;

pub const SCEV: Printer = Printer {
    name: "scev",
    options: scev::OPTIONS,
    text: |subject| {
        let Report { values, loops, shared } = report(subject);
        let shared = shared.iter().enumerate().map(|(label, expression)| format!("  #{label} = {expression}\n"));
        let values = values.iter().map(|value| format!("  {}\n", value_text(subject, value)));
        shared.chain(values).chain(loops.iter().map(|l| format!("  {}\n", loop_text(subject, l)))).collect()
    },
    json: |subject| {
        let Report { values, loops, shared } = report(subject);
        let loops: Vec<_> = loops.iter().map(|l| LoopRow::new(subject, l)).collect();
        let values: Vec<_> = values.iter().map(|value| ValueRow::new(subject, value)).collect();
        [member("loops", &loops), member("values", &values), member("shared", &shared)].join(",")
    },
    graph: |subject| {
        let labels: HashMap<_, _> = report(subject).loops.iter().map(|l| (l.header, loop_text(subject, l))).collect();
        flow_graph(subject, |block| labels.get(&block).cloned().unwrap_or_else(|| subject.name(block).into()))
    },
};

fn report(subject: &Subject) -> Report {
    let pool = &subject.function.pool;
    let value = |value: Value| match (value.kind(), pool.as_global(value)) {
        (ValueKind::Inst(inst), _) => subject.listing.lines[inst].name.clone(),
        (_, Some(global)) => format!("@{}", pool.global_name(global)),
        _ if pool.is_undefined(value) => "undef".into(),
        _ if pool.is_zero(value) => "null".into(),
        (ValueKind::Const(constant), _) => format!("{constant:?}"),
    };
    let names = Names { value: &value, block: &|block| format!("%{}", subject.name(block)) };
    scev::report(subject.function, subject.options, names, &Job::default())
}

fn value_text(subject: &Subject, value: &ValueReport) -> String {
    let ValueReport { inst, expression, unsigned, signed, at_exit } = value;
    let at_exit = at_exit.as_ref().map(|value| format!(", at exit {value}")).unwrap_or_default();
    format!("{} = {expression}; unsigned {unsigned:?}, signed {signed:?}{at_exit}", subject.listing.lines[*inst].name)
}

fn loop_text(subject: &Subject, l: &LoopReport) -> String {
    let [exact, symbolic, constant] =
        [l.backedge_taken.clone(), l.symbolic_max.clone(), l.constant_max.map(|max| max.to_string())]
            .map(|count| count.unwrap_or_else(|| "unknown".into()));
    format!("loop {}: backedge taken {exact}; symbolic max {symbolic}; constant max {constant}", subject.name(l.header))
}

/// Numbers are strings, since they may not fit a double.
#[derive(Serialize)]
struct LoopRow<'a> {
    header: &'a str,
    backedge_taken: Option<&'a str>,
    symbolic_max: Option<&'a str>,
    constant_max: Option<String>,
}

impl<'a> LoopRow<'a> {
    fn new(subject: &'a Subject, l: &'a LoopReport) -> Self {
        Self {
            header: subject.name(l.header),
            backedge_taken: l.backedge_taken.as_deref(),
            symbolic_max: l.symbolic_max.as_deref(),
            constant_max: l.constant_max.map(|max| max.to_string()),
        }
    }
}

#[derive(Serialize)]
struct ValueRow<'a> {
    value: &'a str,
    expression: &'a str,
    unsigned: [String; 2],
    signed: [String; 2],
    at_exit: Option<&'a str>,
}

impl<'a> ValueRow<'a> {
    fn new(subject: &'a Subject, value: &'a ValueReport) -> Self {
        Self {
            value: subject.listing.lines[value.inst].name.trim_start_matches('%').trim_matches('"'),
            expression: &value.expression,
            unsigned: [value.unsigned.start(), value.unsigned.end()].map(u64::to_string),
            signed: [value.signed.start(), value.signed.end()].map(i64::to_string),
            at_exit: value.at_exit.as_deref(),
        }
    }
}
