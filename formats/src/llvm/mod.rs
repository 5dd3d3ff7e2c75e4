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
