//! What is known of a value or an instruction. Each rule has its one home here, and passes ask for it.
//!
//! Every question looks a bounded distance through definitions, so it costs a constant.

mod branches;
mod conditions;
mod copies;
mod cost;
mod descriptors;
mod known_bits;
mod legality;
mod lens;
mod motion;
mod phis;
mod poison;
mod range;
mod type_tags;

pub use branches::{constant_edge, edge_for_constant};
pub use conditions::{Literal, conjuncts, implied_literals, implies};
pub use cost::{is_cheaper_to_repeat, price_of, words_of};
pub use known_bits::greatest_value;
pub use lens::{Plain, View};
pub use motion::{depends_on_lanes, may_add_load, may_merge_arms, may_move, may_run_in_vain};
pub use phis::{fold_phi, fold_phi_inputs};
pub use poison::{is_never_poison, is_well_defined};
pub use range::{Bounds, Range, Sign, mask};
pub use type_tags::{keeps_memory_type, type_tag};

pub(crate) use conditions::{Orders, decided_by_branch, follows};
pub(crate) use copies::MemoryPart;
pub(crate) use known_bits::{DEPTH as KNOWN_BITS_DEPTH, KnownBits, NARROW_PHI};
pub(crate) use legality::{
    holds_illegal_values, illegal_content, is_illegal_address, is_illegal_call, is_illegal_holder, needs_legalization,
    storage_class, uses_illegal_global, viewed,
};
pub(crate) use lens::Lens;
