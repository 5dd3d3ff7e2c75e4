//! Type-based alias tags. A store gives memory the type of its tag, even where it changes no bit.

use kernmill_engine::{AccessTag, Function, Inst, Meaning};

pub fn type_tag(function: &Function, access: Inst) -> Option<AccessTag> {
    function.meanings(access).find_map(|meaning| match meaning {
        Meaning::Access(tag) => Some(tag),
        _ => None,
    })
}

/// Whether any read that may see the `later` write may also see the `earlier` one, so that the later can go if it
/// writes the same bits.
pub fn keeps_memory_type(function: &Function, earlier: Inst, later: Inst) -> bool {
    type_tag(function, earlier).is_none_or(|tag| Some(tag) == type_tag(function, later))
}
