//! The file and line of a `DILocation`.

use super::syntax::Syntax;
use crate::SourceLine;
use kernmill_engine::Module;

pub(crate) fn source_line(module: &Module, number: u32) -> Option<SourceLine> {
    let syntax = Syntax::of(module)?;
    let (nodes, text) = (&syntax.nodes, &syntax.source[..]);
    let location = nodes.location(text, number)?;
    let scope = nodes.resolve(text, location.field("scope")?)?;
    let file = scope.field("file").and_then(|file| nodes.resolve(text, file)?.field("filename")?.string().ok());
    let line = location.field("line")?.number().ok()?;
    Some(SourceLine { file: String::from_utf8_lossy(file.unwrap_or_default()).into(), line })
}
