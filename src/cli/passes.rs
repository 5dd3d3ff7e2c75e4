//! The options that choose passes.

use crate::WrongCall;
use kernmill::Optimizer;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Passes")]
pub struct Passes {
    /// Run the standard pipeline
    #[arg(short = 'O', conflicts_with = "passes")]
    optimize: bool,
    /// Run these passes, as in 'mem2reg,simplifycfg<no-keep-loops>'
    #[arg(long, value_name = "LIST")]
    passes: Option<String>,
    /// Run -O, legalize what an HLSL front end emitted, and fail if that is not possible
    #[arg(long, conflicts_with = "passes")]
    legalize_hlsl: bool,
    /// Remove names, source lines and debug records
    #[arg(long)]
    strip_debug: bool,
    /// Freeze a specialization constant
    #[arg(long, value_name = "ID=VALUE")]
    pub spec: Vec<String>,
    /// Keep unused resources
    #[arg(long)]
    preserve_bindings: bool,
    /// Keep the unused variables of an entry point's interface
    #[arg(long)]
    preserve_interface: bool,
    /// Keep unused specialization constants
    #[arg(long)]
    preserve_spec_constants: bool,
    /// Verify the module and its analyses after every pass
    #[arg(long)]
    pub verify_each: bool,
}

impl Passes {
    /// With `-O`, unless other passes are asked for.
    pub fn or_standard(&self) -> Self {
        Self { optimize: self.passes.is_none(), ..self.clone() }
    }

    pub fn optimizer(&self) -> Result<Optimizer, WrongCall> {
        let switches = [
            (self.strip_debug, "--strip-debug"),
            (self.optimize && !self.legalize_hlsl, "-O"),
            (self.legalize_hlsl, "--legalize-hlsl"),
            (self.preserve_bindings, "--preserve-bindings"),
            (self.preserve_interface, "--preserve-interface"),
            (self.preserve_spec_constants, "--preserve-spec-constants"),
            (self.verify_each, "--verify-each"),
        ];
        let mut flags = Vec::new();
        for (is_on, flag) in switches {
            if is_on {
                flags.push(flag.to_owned());
            }
        }
        flags.extend(self.passes.iter().map(|list| format!("--passes={list}")));
        flags.extend(self.spec.iter().map(|pair| format!("--spec={pair}")));

        let mut optimizer = Optimizer::empty();
        for flag in flags {
            optimizer.add_flag(&flag).map_err(WrongCall::of)?;
        }
        Ok(optimizer)
    }
}

/// For `--help`.
pub fn list() -> String {
    let row = |pass: &kernmill_systems::Pass| format!("\n  {:18} {}", pass.name, pass.summary);
    kernmill_systems::PASSES.iter().map(row).fold("Pass names:".into(), |list, row| list + &row)
}
