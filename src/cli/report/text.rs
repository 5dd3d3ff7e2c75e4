//! The report for people.

use super::Report;
use super::origins::plain_name;
use super::summary::{Entry, PressureRow, Worst};
use crate::analyze::gpu::{resource_label, resource_text};
use std::io::{Result, Write};

pub fn write(out: &mut dyn Write, report: &Report, top: usize) -> Result<()> {
    for entry in &report.entry_points {
        write_entry(out, entry, top)?;
    }
    if report.entry_points.is_empty() {
        writeln!(out, "The module defines no function.")?;
    }
    let unused: Vec<_> = report.unused_bindings.iter().map(resource_label).collect();
    write_list(out, "Bindings that no entry point uses", &unused, 4 * top)?;
    let budgets: Vec<_> =
        report.out_of_budget.iter().map(|row| format!("{}: {}", row.pass, count(row.times, "time"))).collect();
    write_list(out, "Passes that ran out of budget, and so left work undone", &budgets, usize::MAX)
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn write_list(out: &mut dyn Write, title: &str, lines: &[String], most: usize) -> Result<()> {
    if !lines.is_empty() {
        writeln!(out, "{title}")?;
    }
    lines.iter().take(most).try_for_each(|line| writeln!(out, "    {line}"))?;
    if lines.len() > most { writeln!(out, "    and {} more", lines.len() - most) } else { Ok(()) }
}

fn write_entry(out: &mut dyn Write, entry: &Entry, top: usize) -> Result<()> {
    writeln!(out, "{} ({}): {}", entry.name.escape_debug(), entry.stage, count(entry.instructions, "instruction"))?;
    write_list(out, "  Resources", &entry.resources.iter().map(resource_text).collect::<Vec<_>>(), 4 * top)?;
    if let Some(PressureRow { divergent, uniform, vector, at, holders }) = &entry.pressure {
        writeln!(out, "  Vector registers: about {vector}, with uniform floats")?;
        writeln!(out, "  Peak pressure: {divergent} divergent and {uniform} uniform words, at {at}")?;
        for holder in holders {
            let values = count(holder.values, "value");
            let origin = if holder.at.line.is_some() || holder.values == 1 { "from" } else { "such as" };
            writeln!(
                out,
                "    {} divergent and {} uniform in {values} {origin} {}",
                holder.divergent, holder.uniform, holder.at
            )?;
        }
    }
    write_worst(out, "Divergent branches", &entry.divergent_branches, |size| Some(count(size, "instruction")))?;
    write_worst(out, "Loops that lanes leave on different trips", &entry.divergent_loops, |size| {
        Some(count(size, "instruction"))
    })?;
    let callees = entry.callees.iter().map(|row| {
        format!(
            "{}: {}, of which {} are its own",
            plain_name(&row.name),
            count(row.instructions, "instruction"),
            row.own
        )
    });
    write_list(out, "  Size by callee", &callees.collect::<Vec<_>>(), top)?;
    write_worst(out, "Locals that stay in memory", &entry.locals_in_memory, |size| {
        (size > 0).then(|| count(size, "byte"))
    })?;
    write_worst(out, "Loops that ask to be unrolled and stay", &entry.loops_not_unrolled, |size| {
        Some(count(size, "instruction"))
    })?;
    write_worst(out, "Loads of a fixed address that stay in a loop", &entry.loads_in_loops, |depth| {
        Some(format!("depth {depth}"))
    })?;
    write_worst(out, "Warnings", &entry.warnings, |_| None)?;
    writeln!(out)
}

fn write_worst(out: &mut dyn Write, title: &str, list: &Worst, size: impl Fn(usize) -> Option<String>) -> Result<()> {
    if list.total > 0 {
        writeln!(out, "  {title}: {}", list.total)?;
    }
    for row in &list.worst {
        let variable = row.variable.as_ref().map(|name| format!("`{}`", name.escape_debug()));
        let copies = (row.copies > 1).then(|| format!("{} copies", row.copies));
        let facts: Vec<String> = variable.into_iter().chain(size(row.size)).chain(copies).collect();
        write!(out, "    {}", row.at)?;
        if !facts.is_empty() {
            write!(out, " ({})", facts.join(", "))?;
        }
        row.phrase.iter().try_for_each(|phrase| write!(out, ": {phrase}"))?;
        row.cause.iter().try_for_each(|cause| write!(out, " {cause}"))?;
        writeln!(out)?;
    }
    Ok(())
}
