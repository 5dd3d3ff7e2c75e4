//! The simplifier, `instsimplify`, `instcombine` and specialization.

mod expressions;

use expressions::Family;

#[test]
fn integer_rules_hold_on_all_inputs() {
    expressions::check("instsimplify", Family::Integers, 0..3000);
    expressions::check("instcombine", Family::Integers, 3000..6000);
}

#[test]
fn float_rules_keep_every_bit() {
    expressions::check("instcombine", Family::Floats, 0..1500);
}

#[test]
fn composites_keep_their_parts() {
    expressions::check("instsimplify", Family::Composites, 0..2000);
    expressions::check("instcombine", Family::Composites, 2000..8000);
}

#[test]
#[ignore = "takes minutes"]
fn rules_hold_on_many_more_expressions() {
    for family in [Family::Integers, Family::Floats, Family::Composites] {
        expressions::check("instcombine", family, 10_000..if family == Family::Floats { 40_000 } else { 300_000 });
    }
}
