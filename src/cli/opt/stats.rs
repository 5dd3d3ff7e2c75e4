//! The table that `--stats` prints.

use kernmill::PassReport;
use std::fmt::Write;
use std::time::Duration;

/// Takes the times at which reading, the passes and writing ended.
pub fn table(size: usize, reports: &[PassReport], [read, optimized, written]: [Duration; 3]) -> String {
    let mut table = format!("{:18} {:>10} {:>12}  counters", "step", "ms", "instructions");
    let mut row = |name: &str, time: Duration, size: usize, counters: String| {
        _ = write!(table, "\n{name:18} {:10.3} {size:12}{counters}", time.as_secs_f64() * 1e3);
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
    table
}
