//! Why a file cannot be read or written.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Position {
    /// The file as a whole.
    File,
    /// Both count from 1, and the column counts characters. `excerpt` is the line, cut short around the place if it is
    /// long, and `caret` is the number of its characters before the place.
    Text { line: usize, column: usize, excerpt: String, caret: usize },
    /// Where an instruction starts, counted from the magic number, and its opcode's name.
    Word { offset: usize, opcode: String },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ReadError {
    pub position: Position,
    pub message: String,
}

impl ReadError {
    #[cold]
    pub fn new(position: Position, message: impl Into<String>) -> Self {
        Self { position, message: message.into() }
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = &self.message;
        match &self.position {
            Position::File => f.write_str(message),
            Position::Text { line, column, excerpt, caret } => {
                write!(f, "{line}:{column}: {message}\n  {excerpt}\n  {:caret$}^", "")
            }
            Position::Word { offset, opcode } => write!(f, "word {offset} ({opcode}): {message}"),
        }
    }
}

/// The module goes past a limit of its format.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct WriteError(pub String);
