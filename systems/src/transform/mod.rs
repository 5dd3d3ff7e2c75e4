//! The passes, a module each. `table.rs` lists them.

pub mod adce;
pub mod dse;
pub mod globaldce;
pub mod globalopt;
pub mod indvars;
pub mod inline;
pub mod instcombine;
pub mod instsimplify;
pub mod lcssa;
pub mod legalize;
pub mod licm;
pub mod local_tables;
pub mod loop_deletion;
pub mod loop_simplify;
pub mod loop_unroll;
pub mod mem2reg;
pub mod newgvn;
pub mod simplifycfg;
pub mod sink;
pub mod specialize;
pub mod sroa;
pub mod toolchain;
