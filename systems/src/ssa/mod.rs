//! The SSA updater.
