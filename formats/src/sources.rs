//! The lines of the source program that debug information names.

use crate::{Format, llvm, spirv};
use kernmill_engine::{Location, LocationKind, Module};
use std::collections::HashMap;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    pub file: String,
    /// From 1.
    pub line: u32,
}

/// Where the code was written, which for inlined code is in the callee.
pub fn source_line(module: &Module, location: Location) -> Option<SourceLine> {
    let pool = module.pool();
    let LocationKind::Source(number) = pool.location_kind(pool.source_location(location)) else { return None };
    let found = match module.format() {
        Format::Llvm => llvm::source_line(module, number),
        Format::Spirv => spirv::source_line(module, number),
    };
    found.filter(|found| found.line > 0)
}

/// The text of each line that the module itself holds. No file is opened.
pub fn embedded_lines(module: &Module) -> HashMap<SourceLine, String> {
    let mut lines = HashMap::new();
    for (mut file, text) in spirv::embedded_sources(module) {
        let mut line = 1u32;
        for text in text.lines() {
            let mut directive =
                text.trim_start().strip_prefix("#line ").unwrap_or_default().trim_start().splitn(2, ' ');
            if let Some(next) = directive.next().and_then(|number| number.parse().ok()) {
                line = next;
                file = directive.next().and_then(|name| name.split('"').nth(1)).map_or(file, String::from);
                continue;
            }
            // A compiler may put lines of its own first, and then start to count again.
            lines.insert(SourceLine { file: file.clone(), line }, text.trim().into());
            line = line.saturating_add(1);
        }
    }
    lines
}
