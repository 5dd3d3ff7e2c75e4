//! A log of each edit, for finding out what a pass did to a function.

use super::Function;
use crate::{Id, Inst, Value};
use std::fmt::{self, Write};

/// `None` unless someone asked for it.
#[derive(Clone, Debug, Default)]
pub(super) struct EditLog(Option<Box<LogText>>);

#[derive(Clone, Debug, Default)]
struct LogText(String);

impl Function {
    pub fn start_edit_log(&mut self) {
        self.log.0 = Some(Box::default());
    }

    /// One line for each edit since `start_edit_log`, which this ends.
    pub fn take_edit_log(&mut self) -> Option<String> {
        Some(self.log.0.take()?.0)
    }

    /// Logs the instruction as it is now.
    #[inline]
    pub(super) fn log_inst(&mut self, verb: &'static str, inst: Inst) {
        if self.log.0.is_some() {
            self.write_inst_line(verb, inst);
        }
    }

    /// Logs the instructions from that index on as new.
    pub(super) fn log_placed_since(&mut self, first: usize) {
        if self.log.0.is_some() {
            for inst in (first..self.inst_bound()).map(Inst::new) {
                if !self.is_removed(inst) {
                    self.write_inst_line("place", inst);
                }
            }
        }
    }

    #[cold]
    fn write_inst_line(&mut self, verb: &str, inst: Inst) {
        let listing = fmt::from_fn(|f| self.write_inst(f, inst)).to_string();
        let block = self.block_of(inst);
        self.write_line(format_args!("{verb} in {block:?}: {}", listing.trim()));
    }

    #[inline]
    pub(super) fn log_replacement(&mut self, inst: Inst, value: Value) {
        if self.log.0.is_some() {
            let shown = fmt::from_fn(|f| self.write_value(f, value)).to_string();
            self.write_line(format_args!("replace {inst:?} by{shown}"));
        }
    }

    #[inline]
    pub(super) fn log_edge(&mut self, verb: &'static str, from: crate::Block, to: crate::Block) {
        if self.log.0.is_some() {
            self.write_line(format_args!("{verb} edge {from:?} -> {to:?}"));
        }
    }

    #[cold]
    pub(super) fn write_line(&mut self, line: fmt::Arguments<'_>) {
        if let Some(text) = &mut self.log.0 {
            _ = writeln!(text.0, "{line}");
        }
    }
}
