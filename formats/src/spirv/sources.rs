//! The files and lines of `OpLine` and `DebugLine`, and the text that `OpSource` and `DebugSource` hold.

use super::grammar::{Code, SetKind};
use super::syntax::{DebugCode, Syntax, extended};
use super::word::{Role, Word, string};
use crate::SourceLine;
use kernmill_engine::Module;

pub(crate) fn source_line(module: &Module, number: u32) -> Option<SourceLine> {
    let syntax = Syntax::of(module)?;
    let place = syntax.places.get(number as usize)?;
    if let Some(marker) = place.debug_line {
        let [source, line, ..] = *syntax.text_at(marker).get(extended::OPERANDS..)? else { return None };
        let line = if line.role == Role::Const { line.id() } else { syntax.def(line.value()).constant()? };
        let file = string_named(syntax, *declaration(syntax, source)?.get(extended::OPERANDS)?)?;
        return Some(SourceLine { file, line: module.pool().as_u64(line)?.try_into().ok()? });
    }
    let [_, file, line, ..] = *syntax.text_at(place.line?) else { return None };
    Some(SourceLine { file: string_named(syntax, file)?, line: line.value() })
}

/// Each file's name and text. There are none in a module that is not SPIR-V.
pub(crate) fn embedded_sources(module: &Module) -> Vec<(String, String)> {
    let Some(syntax) = Syntax::of(module) else { return Vec::new() };
    let mut sources: Vec<(String, String)> = Vec::new();
    for (decl, declaration) in syntax.decls.iter() {
        let words = || syntax.words(decl);
        let is_debug =
            || syntax.set(words()[extended::SET].value()).is_some_and(|set| set.kind == SetKind::ShaderDebug);
        let operand = |index| string_named(syntax, *words().get(extended::OPERANDS + index)?);
        let (file, text) = match declaration.code {
            Code::Source if words().len() > 4 => (string_named(syntax, words()[3]), Some(text_of(&words()[4..]))),
            Code::SourceContinued => (None, Some(text_of(&words()[1..]))),
            Code::ExtInst if is_debug() => match DebugCode::from_u32(words()[extended::NUMBER].value()) {
                Some(DebugCode::DebugSource) => (operand(0), operand(1)),
                Some(DebugCode::DebugSourceContinued) => (None, operand(0)),
                _ => continue,
            },
            _ => continue,
        };
        sources.extend(file.map(|file| (file, String::new())));
        if let Some((source, text)) = sources.last_mut().zip(text) {
            source.1 += &text;
        }
    }
    sources
}

fn declaration(syntax: &Syntax, id: Word) -> Option<&[Word]> {
    Some(syntax.words(syntax.def(id.value()).decl()?))
}

fn string_named(syntax: &Syntax, id: Word) -> Option<String> {
    let decl = syntax.def(id.value()).decl().filter(|&decl| syntax.decls[decl].code == Code::String)?;
    Some(text_of(syntax.words(decl).get(2..)?))
}

fn text_of(words: &[Word]) -> String {
    String::from_utf8_lossy(&string(words)).into()
}
