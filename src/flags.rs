//! Flags, as `kernmill opt` and `spirv-opt` take them. `docs/spirv-opt.md` lists them.

use crate::{Error, ErrorKind, Optimizer, SpecValue};
use kernmill_systems::Pipeline;
use kernmill_systems::transform::specialize::SpecValue::Literal;

/// The flags that stand for passes.
pub(crate) const PASS_FLAGS: &[(&str, &str)] = &[
    ("--canonicalize-ids", "canonicalize-ids"),
    ("--ccp", "newgvn"),
    ("--cfg-cleanup", "simplifycfg"),
    ("--code-sink", "sink"),
    ("--combine-access-chains", "instcombine"),
    ("--convert-local-access-chains", "sroa"),
    ("--convert-relaxed-to-half", "convert-relaxed-to-half"),
    ("--copy-propagate-arrays", "sroa"),
    ("--descriptor-array-scalar-replacement", "descriptor-scalar-replacement<no-structs>"),
    ("--descriptor-composite-scalar-replacement", "descriptor-scalar-replacement<no-arrays>"),
    ("--descriptor-scalar-replacement", "descriptor-scalar-replacement"),
    ("--eliminate-dead-branches", "simplifycfg"),
    ("--eliminate-dead-code-aggressive", "dse,adce,globaldce"),
    ("--eliminate-dead-const", "globaldce<preserve-bindings;preserve-interface>"),
    ("--eliminate-dead-functions", "globaldce<preserve-bindings;preserve-interface;preserve-spec-constants>"),
    ("--eliminate-dead-input-components", "dead-input-components"),
    ("--eliminate-dead-inserts", "instcombine"),
    ("--eliminate-dead-variables", "globaldce<preserve-spec-constants>"),
    ("--eliminate-insert-extract", "instcombine"),
    ("--eliminate-local-multi-store", "mem2reg"),
    ("--eliminate-local-single-block", "mem2reg"),
    ("--eliminate-local-single-store", "mem2reg"),
    ("--fix-func-call-param", "fix-func-call-param"),
    ("--fix-opextinst-opcodes", "fix-opextinst-opcodes"),
    ("--fix-storage-class", "inline<legalize>,fix-storage-class"),
    ("--flatten-decorations", "flatten-decorations"),
    ("--fold-spec-const-op-composite", "fold-spec-const"),
    ("--freeze-spec-const", "freeze-spec-const"),
    ("--graphics-robust-access", "graphics-robust-access"),
    ("--if-conversion", "simplifycfg"),
    ("--inline-entry-points-exhaustive", "inline"),
    ("--inline-entry-points-opaque", "inline<legalize>"),
    ("--interpolate-fixup", "interpolate-fixup"),
    ("--legalize-multidim-array", "legalize-multidim-array"),
    ("--local-redundancy-elimination", "newgvn"),
    ("--loop-invariant-code-motion", "licm"),
    ("--loop-unroll", "loop-unroll"),
    ("--merge-blocks", "simplifycfg"),
    ("--merge-return", "merge-return"),
    ("--private-to-local", "globalopt"),
    ("--reduce-load-size", "instcombine"),
    ("--redundancy-elimination", "newgvn"),
    ("--relax-float-ops", "relax-float-ops"),
    ("--remove-dont-inline", "remove-dont-inline"),
    ("--remove-duplicates", "remove-duplicates"),
    ("--remove-unused-interface-variables", "remove-unused-interface-variables"),
    ("--replace-desc-array-access-using-var-index", "replace-desc-array-access-using-var-index"),
    ("--scalar-replacement", "sroa"),
    ("--simplify-instructions", "instsimplify,instcombine"),
    ("--split-combined-image-sampler", "split-combined-image-sampler"),
    ("--spread-volatile-semantics", "spread-volatile-semantics"),
    ("--ssa-rewrite", "mem2reg"),
    ("--strip-debug", "strip-debug"),
    ("--strip-nonsemantic", "strip-nonsemantic,strip-reflect"),
    ("--strip-reflect", "strip-nonsemantic,strip-reflect"),
    ("--trim-capabilities", "trim-capabilities"),
    ("--unify-const", "unify-const"),
    ("--upgrade-memory-model", "upgrade-memory-model"),
    ("--vector-dce", "instcombine"),
    ("--wrap-opkill", "wrap-opkill"),
];

/// These only loosen a validator that kernmill does not have, or ask for what it always does.
const ALREADY_SO: &[&str] = &[
    "--before-hlsl-legalization",
    "--relax-block-layout",
    "--relax-logical-pointer",
    "--relax-struct-store",
    "--scalar-block-layout",
    "--skip-block-layout",
    "--skip-validation",
    "--uniform-buffer-standard-layout",
    "--workgroup-scalar-block-layout",
];

/// Each is the switch of that name on every pass that has it, wherever it stands.
const PRESERVING: &[&str] = &["--preserve-bindings", "--preserve-interface", "--preserve-spec-constants"];

impl Optimizer {
    /// Adds what one command-line flag asks for: `-O`, `--passes=LIST`, `--spec=ID=VALUE`, `--legalize-hlsl`,
    /// `--strip-debug`, `--preserve-bindings`, or a flag by which `spirv-opt` names a pass. A flag whose effect
    /// kernmill lacks is an error.
    ///
    /// ```
    /// let mut optimizer = kernmill::Optimizer::empty();
    /// optimizer.add_flag("--ssa-rewrite")?.add_flag("--passes=adce")?;
    /// assert_eq!(optimizer.pipeline(), "mem2reg,adce");
    /// assert!(optimizer.add_flag("--eliminate-dead-members").is_err());
    /// # Ok::<(), kernmill::Error>(())
    /// ```
    pub fn add_flag(&mut self, flag: &str) -> Result<&mut Self, Error> {
        let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        // Their argument is a size past which spirv-opt gives up; kernmill's budgets do that job.
        let may_have_limit = matches!(name, "--scalar-replacement" | "--reduce-load-size");
        let is_limit = |value: &str| may_have_limit && value.parse::<f64>().is_ok_and(|limit| limit >= 0.0);
        if let Some((_, passes)) = PASS_FLAGS.iter().find(|(known, _)| *known == name && value.is_none_or(is_limit)) {
            return self.add_passes(passes);
        }
        match (name, value) {
            ("-O" | "-Os", None) => self.add_steps(Pipeline::optimize().0),
            ("--legalize-hlsl", None) => self.add_legalization(),
            ("--passes", Some(passes)) => _ = self.add_passes(passes)?,
            ("--verify-each" | "--validate-after-all", None) => _ = self.verify_each(true),
            ("--spec", Some(pair)) => {
                let (id, value) = spec_pair(pair, '=')?;
                self.frozen.push((id, value.into()));
            }
            ("--set-spec-const-default-value", Some(pairs)) => {
                let pairs: Result<Vec<_>, _> = pairs.split_whitespace().map(|pair| spec_pair(pair, ':')).collect();
                for (id, value) in pairs? {
                    self.set_spec_default(id, SpecValue(Literal(value.into())));
                }
            }
            // Ids are compact unless this pass has spread them.
            ("--compact-ids", None) => self.remove_passes("canonicalize-ids"),
            ("--switch-descriptorset", Some(pair)) => {
                let (from, to) = number_pair(pair, "FROM:TO")?;
                self.add_passes(&format!("switch-descriptorset<from={from};to={to}>"))?;
            }
            ("--convert-to-sampled-image", Some(pairs)) if !pairs.trim().is_empty() => {
                let mut passes = String::new();
                for pair in pairs.split_whitespace() {
                    let (set, binding) = number_pair(pair, "SET:BINDING")?;
                    passes += &format!("convert-to-sampled-image<set={set};binding={binding}>,");
                }
                self.add_passes(&passes)?;
            }
            ("--switch-descriptorset" | "--convert-to-sampled-image" | "--set-spec-const-default-value", _) => {
                return Err(Error::new(ErrorKind::Usage, format!("{name} needs a value")));
            }
            _ if PRESERVING.contains(&flag) => self.set_everywhere(&flag[2..]),
            _ if ALREADY_SO.contains(&flag) => {}
            _ => return Err(Error::new(ErrorKind::Usage, format!("the flag {flag} is not supported"))),
        }
        Ok(self)
    }
}

fn number_pair(text: &str, form: &str) -> Result<(u32, u32), Error> {
    let pair = text.split_once(':').and_then(|(first, second)| first.parse().ok().zip(second.parse().ok()));
    pair.ok_or_else(|| Error::new(ErrorKind::Usage, format!("`{text}` is not of the form {form}, with two numbers")))
}

fn spec_pair(text: &str, separator: char) -> Result<(u32, &str), Error> {
    let pair = text.split_once(separator).and_then(|(id, value)| Some((id.trim().parse().ok()?, value.trim())));
    pair.ok_or_else(|| {
        Error::new(ErrorKind::Usage, format!("`{text}` is not of the form ID{separator}VALUE, with a number as ID"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_works_and_is_in_the_manual() {
        let manual = include_str!("../docs/spirv-opt.md");
        for flag in PASS_FLAGS.iter().map(|(flag, _)| flag).chain(ALREADY_SO).chain(PRESERVING) {
            assert!(Optimizer::empty().add_flag(flag).is_ok(), "{flag}");
            assert!(manual.contains(&format!("`{flag}")), "{flag} is not in the manual");
        }
    }

    #[test]
    fn preserving_holds_for_earlier_and_later_passes() {
        let mut optimizer = Optimizer::with_passes("globaldce").unwrap();
        optimizer.add_flag("--preserve-bindings").unwrap().add_passes("globaldce").unwrap();
        assert_eq!(optimizer.pipeline().matches("<preserve-bindings").count(), 2);
    }
}
