//! The one error type.

use kernmill_formats::{Position, ReadError, WriteError};
use kernmill_systems::ParseError;

/// Why something could not be done. It prints as a message for people, with the place in the input if there is one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    kind: ErrorKind,
    cause: Box<ReadError>,
}

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The module cannot be read, is not valid, or is past a limit.
    Input,
    /// A pipeline, option, name or value that the caller gave is wrong.
    Usage,
    /// A pass refused the module, or kernmill itself failed: it panicked, or verification found that it had broken it.
    Pass,
    /// The result is past a limit of its format.
    Output,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, cause: Box::new(ReadError::new(Position::File, message.to_string())) }
    }

    pub(crate) fn input(cause: ReadError) -> Self {
        Self { kind: ErrorKind::Input, cause: Box::new(cause) }
    }

    pub(crate) fn usage(ParseError(message): ParseError) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// Runs a reader or a writer, so that a panic in it becomes an error.
    pub(crate) fn catching<R>(work: impl FnOnce() -> Result<R, Self>) -> Result<R, Self> {
        kernmill_systems::catching(None, work).map_err(|failure| Self::new(ErrorKind::Pass, failure))?
    }

    pub(crate) fn output(WriteError(message): WriteError) -> Self {
        Self::new(ErrorKind::Output, message)
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause alone, without the place.
    pub fn message(&self) -> &str {
        &self.cause.message
    }

    /// The place in LLVM IR. Both count from 1.
    pub fn line_and_column(&self) -> Option<(usize, usize)> {
        match self.cause.position {
            Position::Text { line, column, .. } => Some((line, column)),
            _ => None,
        }
    }

    /// The place in SPIR-V: where the instruction starts, in words from the magic number.
    pub fn word_offset(&self) -> Option<usize> {
        match self.cause.position {
            Position::Word { offset, .. } => Some(offset),
            _ => None,
        }
    }
}
