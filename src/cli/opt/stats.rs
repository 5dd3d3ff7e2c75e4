//! The table that `--stats` prints.

use kernmill::PassReport;
use kernmill_engine::time_in_parallel;
use std::fmt::Write;
use std::time::{Duration, Instant};

/// When a phase of the run ended, and for how much of the time until then several jobs could have run.
#[derive(Clone, Copy)]
pub struct Lap {
    time: Duration,
    in_parallel: Duration,
}

/// Times the work of the thread that starts it.
pub struct Clock {
    started: Instant,
    in_parallel: Duration,
}

impl Clock {
    pub fn start() -> Self {
        Self { started: Instant::now(), in_parallel: time_in_parallel() }
    }

    pub fn lap(&self) -> Lap {
        Lap { time: self.started.elapsed(), in_parallel: time_in_parallel().saturating_sub(self.in_parallel) }
    }
}

/// Takes the ends of reading, the passes and writing.
pub fn table(size: usize, reports: &[PassReport], laps: [Lap; 3]) -> String {
    let [read, optimized, written] = laps.map(|lap| lap.time);
    let width = reports.iter().map(|report| report.name().len()).fold(18, usize::max);
    let mut table = format!("{:width$} {:>10} {:>12}  counters", "step", "ms", "instructions");
    let mut row = |name: &str, time: Duration, size: usize, counters: String| {
        _ = write!(table, "\n{name:width$} {:10.3} {size:12}{counters}", time.as_secs_f64() * 1e3);
    };
    let in_passes: Duration = reports.iter().map(PassReport::time).sum();
    let final_size = reports.last().map_or(size, PassReport::instructions);
    row("read", read, size, String::new());
    row("verify, schedule", (optimized - read).saturating_sub(in_passes), size, String::new());
    for report in reports {
        let counters = report.counters().map(|(name, count)| format!("  {name}={count}")).collect();
        row(report.name(), report.time(), report.instructions(), counters);
    }
    row("write", written - optimized, final_size, String::new());
    row("total", written, final_size, String::new());

    let [by_read, by_passes, serial] = laps.map(|lap| lap.time.saturating_sub(lap.in_parallel));
    let percent = |time: Duration| 100.0 * time.div_duration_f64(written);
    let [all, reading, passes, writing] =
        [serial, by_read, by_passes.saturating_sub(by_read), serial.saturating_sub(by_passes)].map(percent);
    _ = write!(table, "\n{:width$} {:10.3} {:12}  ", "one job only", serial.as_secs_f64() * 1e3, "");
    _ = write!(table, "{all:.0}% of the total: read {reading:.0}%, optimize {passes:.0}%, write {writing:.0}%");
    table
}
