//! A comparison as text.

use std::fmt;

use clap::ValueEnum;
use comfy_table::{CellAlignment, Table, presets};

use super::{Comparison, Row};

const HEADER: [&str; 7] =
    ["strategy", "runs finished", "failed requests", "run time", "vs fault-free", "last finish", "slowest resume"];

/// What the command line calls `value`.
pub(super) fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(HEADER).add_rows(self.results.iter().map(|row| self.cells(row)));
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        write!(f, "{}\n{}\n{}", self.scenario, self.scenario.workload, table.trim_fmt())
    }
}

impl Comparison {
    fn cells(&self, Row { strategy, score, .. }: &Row) -> [String; 7] {
        let time = |seconds: Option<f64>| seconds.map_or("-".into(), |seconds| format!("{seconds:.1} s"));
        [
            name(strategy),
            // Rounded down, so that only every run makes 100%.
            format!("{:.1}%", (score.finished * 1000.0 + 1e-9).floor() / 10.0),
            format!("{:.0}", score.failed_requests),
            time(score.run_time_s),
            score.run_time_s.map_or("-".into(), |seconds| format!("{:.2}x", seconds / self.fault_free_run_time_s)),
            time(score.last_finish_s),
            time(score.slowest_resume_s),
        ]
    }
}
