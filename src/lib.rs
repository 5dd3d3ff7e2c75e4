//! kernmill
