//! Running passes.

use crate::ir::Editor;
use crate::{Error, ErrorKind, Module, SpecValue, Threading};
use kernmill_systems::{CustomAnalyses, CustomPass, Failure, Job, PassStats, Pipeline, Settings, Step};
use std::fmt;
use std::time::Duration;

/// A list of passes, to be run on any number of modules. It holds on to its schedule, so keep one per thread.
///
/// ```
/// use kernmill::{Module, Optimizer};
///
/// let mut module = Module::parse("define void @f() {\n %unused = alloca i32\n ret void\n}")?;
/// let reports = Optimizer::with_passes("mem2reg,adce")?.run(&mut module)?;
/// assert_eq!((reports[0].name(), module.instruction_count()), ("mem2reg", 1));
/// # Ok::<(), kernmill::Error>(())
/// ```
pub struct Optimizer {
    pipeline: Pipeline,
    /// Options that hold for every pass that has them.
    shared_options: Vec<String>,
    verifies_each: bool,
    pub(crate) frozen: Vec<(u32, SpecValue)>,
    pub(crate) defaults: Vec<(u32, SpecValue)>,
    /// Built by the first run, and again when what it was built for has changed.
    scheduled: Option<(Settings, kernmill_systems::Optimizer)>,
}

impl Default for Optimizer {
    fn default() -> Self {
        Self::new()
    }
}

impl Clone for Optimizer {
    fn clone(&self) -> Self {
        Self {
            pipeline: self.pipeline.clone(),
            shared_options: self.shared_options.clone(),
            verifies_each: self.verifies_each,
            frozen: self.frozen.clone(),
            defaults: self.defaults.clone(),
            scheduled: None,
        }
    }
}

impl fmt::Debug for Optimizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Optimizer").field(&self.pipeline()).finish()
    }
}

impl Optimizer {
    /// The passes of `-O`.
    pub fn new() -> Self {
        Self { pipeline: Pipeline::optimize(), ..Self::empty() }
    }

    /// No pass at all.
    pub fn empty() -> Self {
        Self {
            pipeline: Pipeline::default(),
            shared_options: Vec::new(),
            verifies_each: false,
            frozen: Vec::new(),
            defaults: Vec::new(),
            scheduled: None,
        }
    }

    /// The passes listed, as in `mem2reg,simplifycfg<no-keep-loops>,adce`.
    pub fn with_passes(passes: &str) -> Result<Self, Error> {
        Ok(Self { pipeline: passes.parse().map_err(Error::usage)?, ..Self::empty() })
    }

    /// Appends the passes listed.
    pub fn add_passes(&mut self, passes: &str) -> Result<&mut Self, Error> {
        self.add_steps(passes.parse::<Pipeline>().map_err(Error::usage)?.0);
        Ok(self)
    }

    /// Appends a pass of your own. Like the built-in ones it is called once per function, on several threads at once
    /// in a large module, and not for functions marked `optnone`. What it leaves is verified.
    ///
    /// ```
    /// use kernmill::ir::{BinaryOp, Opcode};
    /// use kernmill::{Module, Optimizer};
    ///
    /// let mut optimizer = Optimizer::empty();
    /// optimizer.add_pass("double-by-adding", |f| {
    ///     for inst in f.blocks().flat_map(|block| f.instructions(block)).collect::<Vec<_>>() {
    ///         if f.opcode(inst) == Opcode::Binary(BinaryOp::Mul) && f.as_int(f.operand(inst, 1)) == Some(2) {
    ///             let x = f.operand(inst, 0);
    ///             let sum = f.binary(inst, BinaryOp::Add, x, x);
    ///             f.replace(inst, sum);
    ///         }
    ///     }
    /// });
    /// let mut module = Module::parse("define i8 @f(i8 noundef %x) {\n %y = mul i8 %x, 2\n ret i8 %y\n}")?;
    /// optimizer.run(&mut module)?;
    /// assert!(module.to_text()?.contains("add i8 %x, %x"));
    /// # Ok::<(), kernmill::Error>(())
    /// ```
    pub fn add_pass(
        &mut self,
        name: &'static str,
        pass: impl Fn(&mut Editor<'_>) + Send + Sync + 'static,
    ) -> &mut Self {
        let run = move |function: &mut kernmill_engine::Function, analyses: &mut CustomAnalyses, job: &mut Job| {
            if let Err(fault) = Editor::lend(function, analyses, job.tuning, &pass) {
                job.fail(fault);
            }
        };
        self.add_steps([Step::custom(CustomPass { name, run: Box::new(run) })]);
        self
    }

    pub(crate) fn add_steps(&mut self, steps: impl IntoIterator<Item = Step>) {
        // The check of `--legalize-hlsl` stays last, since later flags may remove what it would refuse.
        let is_legalizing = self.shared_options.iter().any(|option| option == "legalize");
        let check = self.pipeline.0.pop_if(|last| is_legalizing && last.name() == "legalize-check");
        self.pipeline.0.extend(steps);
        if self.pipeline.0.last() != check.as_ref() {
            self.pipeline.0.extend(check);
        }
        self.spread_options();
    }

    pub(crate) fn remove_passes(&mut self, name: &str) {
        self.pipeline.0.retain(|step| step.name() != name);
        self.scheduled = None;
    }

    /// Gives a specialization constant a new default before any pass runs. A module that lacks it stays as it is.
    pub fn set_spec_default(&mut self, id: u32, value: SpecValue) -> &mut Self {
        self.defaults.push((id, value));
        self
    }

    /// Optimizers of at most one pass each, which do the work of this one if they run in turn.
    pub fn split(&self) -> Vec<Self> {
        let template = Self { pipeline: Pipeline::default(), ..self.clone() };
        let mut parts = Vec::new();
        for step in &self.pipeline.0 {
            let part = if parts.is_empty() { template.clone() } else { Self::empty() };
            parts.push(Self { pipeline: Pipeline(vec![step.clone()]), verifies_each: self.verifies_each, ..part });
        }
        if parts.is_empty() { vec![template] } else { parts }
    }

    pub(crate) fn add_legalization(&mut self) {
        self.add_steps(Pipeline::legalize().0);
        self.set_everywhere("legalize");
    }

    pub(crate) fn set_everywhere(&mut self, option: &str) {
        self.shared_options.push(option.into());
        self.spread_options();
    }

    fn spread_options(&mut self) {
        for step in &mut self.pipeline.0 {
            self.shared_options.iter().for_each(|option| _ = step.options.set(option));
        }
        self.scheduled = None;
    }

    /// Whether to verify the module, and every analysis that is kept, after each pass.
    pub fn verify_each(&mut self, verifies: bool) -> &mut Self {
        self.verifies_each = verifies;
        self
    }

    /// Logs each edit that the passes of that name make, to one function or to all. [`PassReport::edits`] has the log.
    ///
    /// ```
    /// use kernmill::{Module, Optimizer};
    ///
    /// let mut module = Module::parse("define i8 @f(i8 %x) {\n %y = add i8 %x, 0\n ret i8 %y\n}")?;
    /// let reports = Optimizer::with_passes("instsimplify")?.log_edits("instsimplify", Some("f"))?.run(&mut module)?;
    /// assert_eq!(reports[0].edits(), "function f\nreplace v1 by v0\nremove in b0: v1: i8 = Binary(Add) v0 0\n");
    /// # Ok::<(), kernmill::Error>(())
    /// ```
    pub fn log_edits(&mut self, pass: &str, function: Option<&str>) -> Result<&mut Self, Error> {
        if self.pipeline.0.iter().all(|step| step.name() != pass) {
            return Err(Error::new(ErrorKind::Usage, format!("the pipeline has no pass `{}`", pass.escape_debug())));
        }
        for step in self.pipeline.0.iter_mut().filter(|step| step.name() == pass) {
            step.logged_function = Some(function.unwrap_or_default().into());
        }
        self.scheduled = None;
        Ok(self)
    }

    /// The passes with all their options, as text that [`with_passes`](Self::with_passes) takes.
    pub fn pipeline(&self) -> String {
        self.pipeline.to_string()
    }

    pub(crate) fn plan_for(&self, threading: Threading) -> (&Pipeline, Settings) {
        (&self.pipeline, Settings { tuning: threading.tuning(), verifies_each: self.verifies_each })
    }

    /// Runs the passes, and reports on each. No pass sees a function that is not valid, and each function that they
    /// change is verified afterwards. After an error the module is only fit to be dropped.
    pub fn run(&mut self, module: &mut Module) -> Result<Vec<PassReport>, Error> {
        if !self.defaults.is_empty() {
            module.set_spec_defaults(&self.defaults)?;
        }
        if !self.frozen.is_empty() {
            module.specialize(self.frozen.iter().cloned())?;
        }
        let (_, settings) = self.plan_for(module.threading);
        // Taken out while it runs, so that a custom pass that panics leaves no half-filled world behind.
        let kept = self.scheduled.take().filter(|(built_for, _)| *built_for == settings);
        let mut scheduled =
            kept.unwrap_or_else(|| (settings, kernmill_systems::Optimizer::new(&self.pipeline, settings)));
        let outcome = scheduled.1.run(module.ir_mut());
        self.scheduled = Some(scheduled);
        match outcome {
            Ok(stats) => Ok(stats.into_iter().map(PassReport).collect()),
            Err(Failure::Input { function, fault }) => {
                Err(Error::input(kernmill_formats::locate(&module.ir, &module.ir.functions[function], fault)))
            }
            Err(failure @ Failure::Pass { location: Some(location), .. })
                if let Some(kernmill_formats::SourceLine { file, line }) =
                    kernmill_formats::source_line(&module.ir, location) =>
            {
                Err(Error::new(ErrorKind::Pass, format!("{failure}, at {}:{line}", file.escape_debug())))
            }
            Err(failure) => Err(Error::new(ErrorKind::Pass, failure)),
        }
    }
}

/// What one pass did.
#[derive(Clone, Debug)]
pub struct PassReport(PassStats);

impl PassReport {
    /// The pass's name.
    pub fn name(&self) -> &str {
        self.0.name
    }

    /// Its share of the wall time, with that of the analyses it needed. Passes on different functions run side by side.
    pub fn time(&self) -> Duration {
        self.0.time
    }

    /// The module's instructions afterwards.
    pub fn instructions(&self) -> usize {
        self.0.instructions
    }

    /// The lines that [`Optimizer::log_edits`] asked for. They are for people, and may change between releases.
    pub fn edits(&self) -> &str {
        &self.0.log
    }

    /// Steps of work, changes made and budgets used up. The names are for people, and may change between releases.
    pub fn counters(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.counters.iter().map(|(name, count)| (name as &str, count))
    }
}
