//! A function in its format's own notation, for reports.

use kernmill_engine::{Block, Column, Inst};

/// Names are those that the writer would give, and entries of removed blocks and instructions are empty.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Bare of sigils and quotes.
    pub block_names: Column<Block, String>,
    /// For instructions, parameters and debug records.
    pub lines: Column<Inst, Line>,
}

impl Listing {
    /// The name of the result, bare of its sigil and quotes.
    pub fn value_name(&self, inst: Inst) -> &str {
        let name = &self.lines[inst].name;
        name.strip_prefix('%').unwrap_or(name).trim_matches('"')
    }
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    /// The result as an operand names it, such as `%sum` or `%"a b"`, or empty if there is none.
    pub name: String,
    /// The whole instruction on one line, without indentation.
    pub text: String,
}
