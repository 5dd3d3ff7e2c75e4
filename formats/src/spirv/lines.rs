//! The source lines that locations stand for.

use super::syntax::{Syntax, extended};
use super::word::{Word, string};
use kernmill_engine::{Location, LocationKind, Module};

/// The file and line that an `OpLine` or a `DebugLine` gives the location.
pub fn source_line(module: &Module, location: Location) -> Option<(String, u64)> {
    let (syntax, pool) = (Syntax::of(module)?, module.pool());
    let LocationKind::Source(number) = pool.location_kind(pool.source_location(location)) else { return None };
    let place = syntax.places.get(number as usize)?;
    let declaration = |id: &Word| Some(syntax.words(syntax.def(id.value()).decl()?));
    let (file, line) = match place.debug_line {
        Some(at) => {
            let [source, line, ..] = syntax.text_at(at).get(extended::OPERANDS..)? else { return None };
            (declaration(source)?.get(extended::OPERANDS)?, pool.as_u64(syntax.def(line.value()).constant()?)?)
        }
        None => {
            let [_, file, line, ..] = syntax.text_at(place.line?) else { return None };
            (file, line.value().into())
        }
    };
    Some((String::from_utf8_lossy(&string(declaration(file)?.get(2..)?)).into_owned(), line))
}
