//! The simplifier.
