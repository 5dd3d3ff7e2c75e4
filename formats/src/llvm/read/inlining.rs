//! The function attributes that restrict inlining.
//!
//! LLVM changes the caller's attributes to suit what it inlines. Headers stay as they were written here, so a call is
//! inlined only if the caller suits the callee already.

use crate::llvm::names::hash_bytes;
use kernmill_engine::InlineTerms;

/// A caller must have each of these that its callee has.
const NEEDS: [&str; 10] = [
    "ssp",
    "sspstrong",
    "sspreq",
    "noimplicitfloat",
    "speculative_load_hardening",
    "noredzone",
    "no-jump-tables",
    "no-builtins",
    "profile-sample-accurate",
    "split-stack",
];
/// The first of `NEEDS` are levels of stack protection, each of which includes those before it.
const PROTECTION_LEVELS: usize = 3;

/// A callee must have each of these that its caller has.
const LICENCES: [&str; 9] = [
    "no-nans-fp-math",
    "no-infs-fp-math",
    "no-signed-zeros-fp-math",
    "no-trapping-math",
    "approx-func-fp-math",
    "unsafe-fp-math",
    "less-precise-fpmad",
    "amdgpu-unsafe-fp-atomics",
    "no-stack-arg-probe",
];

/// Both must have these or lack them, with the same value. A name that ends in `*` is a prefix.
const SHARED: [&str; 26] = [
    "gc",
    "target-cpu",
    "target-features",
    "target-abi",
    "aarch64_*",
    "use-soft-float",
    "strictfp",
    "denormal*",
    "nvptx-f32ftz",
    "amdgpu-ieee",
    "amdgpu-dx10-clamp",
    "null_pointer_is_valid",
    "sanitize_*",
    "nosanitize_*",
    "disable_sanitizer_instrumentation",
    "safestack",
    "shadowcallstack",
    "probe-stack",
    "stack-probe-size",
    "sign-return-address",
    "sign-return-address-key",
    "branch-protection-pauth-lr",
    "noprofile",
    "skipprofile",
    "use-sample-profile",
    "no-builtin-*",
];

/// The terms of one attribute. Its value is empty if it has none.
pub fn terms_of(name: &[u8], value: &[u8]) -> InlineTerms {
    let is_named = |pattern: &&str| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix.as_bytes()),
        None => name == pattern.as_bytes(),
    };
    let mut terms = InlineTerms::default();
    if name == b"min-legal-vector-width" {
        terms.vector_width = str::from_utf8(value).ok().and_then(|digits| digits.parse().ok());
    } else if SHARED.iter().any(is_named) {
        terms.shared = hash_bytes(&[name, b"=", value].concat()) | 1;
    } else if value == b"false" {
        return terms;
    } else if let Some(index) = NEEDS.iter().position(is_named) {
        terms.needs = if index < PROTECTION_LEVELS { (2 << index) - 1 } else { 1 << index };
    } else if let Some(index) = LICENCES.iter().position(is_named) {
        terms.licences = 1 << index;
    }
    terms
}

/// Adds the terms of further attributes. Their order does not matter.
pub fn add_terms(terms: &mut InlineTerms, more: InlineTerms) {
    terms.shared = terms.shared.wrapping_add(more.shared);
    terms.needs |= more.needs;
    terms.licences |= more.licences;
    terms.vector_width = more.vector_width.or(terms.vector_width);
}
