//! What each pass of the last run did.

use crate::{KernmillOptimizer, c_string};
use kernmill::PassReport;
use std::ffi::{CString, c_char};
use std::ptr;

/// Steps of work, changes made or budgets used up. The names are for people, and may change between releases.
#[repr(C)]
pub struct KernmillCounter {
    pub name: *const c_char,
    pub value: u64,
}

/// What one pass did.
#[repr(C)]
pub struct KernmillPassReport {
    pub name: *const c_char,
    /// Its share of the wall time, with that of the analyses it needed.
    pub nanoseconds: u64,
    /// In the whole module afterwards.
    pub instructions: usize,
    pub counters: *const KernmillCounter,
    pub counter_count: usize,
}

/// A report for each pass, in the order in which they ran.
#[repr(C)]
pub struct KernmillPassReports {
    pub passes: *const KernmillPassReport,
    pub count: usize,
}

/// Few callers ask for reports, so they are put into C's form only then.
#[derive(Default)]
pub(crate) struct Reports {
    unconverted: Vec<PassReport>,
    passes: Vec<KernmillPassReport>,
    /// What `passes` points into. Moving a string or a vector leaves its contents in place.
    names: Vec<CString>,
    counters: Vec<Vec<KernmillCounter>>,
}

impl Reports {
    pub fn new(reports: Vec<PassReport>) -> Self {
        Self { unconverted: reports, ..Self::default() }
    }

    fn keep_name(&mut self, name: &str) -> *const c_char {
        self.names.push(c_string(name));
        self.names[self.names.len() - 1].as_ptr()
    }

    fn convert(&mut self) {
        for report in std::mem::take(&mut self.unconverted) {
            let mut counters = Vec::new();
            for (name, value) in report.counters() {
                counters.push(KernmillCounter { name: self.keep_name(name), value });
            }
            let name = self.keep_name(report.name());
            self.passes.push(KernmillPassReport {
                name,
                nanoseconds: report.time().as_nanos() as u64,
                instructions: report.instructions(),
                counters: counters.as_ptr(),
                counter_count: counters.len(),
            });
            self.counters.push(counters);
        }
    }
}

/// The reports of the last `kernmill_run` or `kernmill_module_optimize`, or none if that failed.
/// They are valid until the optimizer runs again or is freed.
#[unsafe(no_mangle)]
pub extern "C" fn kernmill_reports(optimizer: Option<&mut KernmillOptimizer>) -> KernmillPassReports {
    let Some(KernmillOptimizer { reports, .. }) = optimizer else {
        return KernmillPassReports { passes: ptr::null(), count: 0 };
    };
    reports.convert();
    KernmillPassReports { passes: reports.passes.as_ptr(), count: reports.passes.len() }
}
