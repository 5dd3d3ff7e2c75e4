//! Tests that are small files, whose comments say what to run and what must come of it.
//!
//! | Comment | Meaning |
//! |---|---|
//! | `; passes: a,b` | The pipeline, or `O` |
//! | `; check: text` | The text occurs after the previous check's |
//! | `; not: text` | The text does not occur between the previous check and the next |
//! | `; count N: text` | The text occurs N times in all |
//! | `; unchanged` | The output is what no pass at all gives |

use crate::{parse, read, text, try_optimize, write};
use kernmill_systems::Settings;
use std::path::{Path, PathBuf};

/// Every `.ll` and `.spvasm` file in or below the folder, in order.
pub fn file_inputs(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let (mut pending, mut files) = (vec![folder.as_ref().to_owned()], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().expect("a readable folder").map(|entry| entry.expect("an entry").path()));
        } else if path.extension().is_some_and(|extension| extension == "ll" || extension == "spvasm") {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// Runs every file in the folder, and reports all that fail.
pub fn run_files(folder: &str) {
    let files = file_inputs(folder);
    assert!(!files.is_empty(), "there are no tests in {folder}");
    let outcomes = files.iter().map(|path| {
        let source = std::fs::read_to_string(path).expect("a readable test");
        let outcome = std::panic::catch_unwind(|| run(&source)).unwrap_or_else(|_| Err("it panicked".into()));
        outcome.map_err(|fault| format!("{}: {fault}", path.display()))
    });
    let faults: Vec<String> = outcomes.filter_map(Result::err).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

fn run(source: &str) -> Result<(), String> {
    let comments = || source.lines().filter_map(|line| line.trim().strip_prefix("; "));
    let passes = comments().find_map(|comment| comment.strip_prefix("passes:")).ok_or("it names no passes")?;
    let mut module = parse(source);
    let before = code_of(&text(&module));
    try_optimize(&mut module, passes.trim(), Settings { verifies_each: true, ..Settings::default() })?;
    try_optimize(&mut read(write(&module)), "", Settings { verifies_each: true, ..Settings::default() })
        .map_err(|fault| format!("the output is not valid: {fault}"))?;
    let after = code_of(&text(&module));
    hold_to(comments(), &before, &after).map_err(|fault| format!("{fault}, in:\n{after}"))
}

/// Without comment lines, which would let a directive match itself.
fn code_of(text: &str) -> String {
    text.lines().filter(|line| !line.trim_start().starts_with(';')).flat_map(|line| [line, "\n"]).collect()
}

/// Checks the text after some passes against the directives among the comments.
pub fn hold_to<'a>(comments: impl Iterator<Item = &'a str>, before: &str, after: &str) -> Result<(), String> {
    let (mut rest, mut banned, mut assertions) = (after, Vec::new(), 0);
    let check_bans = |banned: &mut Vec<&str>, stretch: &str| match banned.drain(..).find(|ban| stretch.contains(ban)) {
        Some(ban) => Err(format!("`{ban}` occurs")),
        None => Ok(()),
    };
    for comment in comments {
        let (directive, wanted) = comment.split_once(':').map_or((comment, ""), |(name, text)| (name, text.trim()));
        let times = directive.strip_prefix("count ").and_then(|times| times.parse::<usize>().ok());
        match (directive, times) {
            ("check", _) => {
                let (passed, later) = rest.split_once(wanted).ok_or_else(|| format!("`{wanted}` is missing"))?;
                check_bans(&mut banned, passed)?;
                rest = later;
            }
            ("not", _) => banned.push(wanted),
            ("unchanged", _) if before != after => return Err("it was changed".into()),
            (_, Some(times)) if after.matches(wanted).count() != times => {
                return Err(format!("`{wanted}` occurs {} times, not {times}", after.matches(wanted).count()));
            }
            ("unchanged", _) | (_, Some(_)) => {}
            _ => continue,
        }
        assertions += 1;
    }
    check_bans(&mut banned, rest)?;
    if assertions == 0 { Err("it asserts nothing".into()) } else { Ok(()) }
}
