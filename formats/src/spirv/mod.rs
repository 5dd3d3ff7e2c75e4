//! Reader and writer.

use crate::{Listing, Pieces, Position, ReadError, Source, WriteError};
use kernmill_engine::{Function, Module, Site, Tuning};

pub fn read(_source: Source, _tuning: Tuning) -> Result<Module, ReadError> {
    unimplemented!()
}

pub fn write(_module: &Module, _tuning: Tuning) -> Result<Pieces, WriteError> {
    unimplemented!()
}

pub fn locate(_module: &Module, _function: &Function, _site: Site) -> Position {
    unimplemented!()
}

pub fn list(_module: &Module, _function: &Function) -> Listing {
    unimplemented!()
}

/// Whether the bytes start as a SPIR-V module does, in either byte order.
pub fn has_magic_number(bytes: &[u8]) -> bool {
    [::spirv::MAGIC_NUMBER.to_le_bytes(), ::spirv::MAGIC_NUMBER.to_be_bytes()]
        .iter()
        .any(|magic| bytes.starts_with(magic))
}
