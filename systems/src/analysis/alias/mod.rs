//! Alias analysis.
