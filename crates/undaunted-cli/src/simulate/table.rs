//! A comparison as text.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};

use super::experiment::{Comparison, Row};
use super::format::{name, percent_of_runs, time};

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows: Vec<_> = self.results.iter().map(|row| self.cells(row)).collect();
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(rows.iter().take(1).flatten().map(|(heading, _)| heading));
        table.add_rows(rows.iter().map(|row| row.iter().map(|(_, cell)| cell)));
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        write!(f, "{}\n{}\n{}", self.scenario, self.scenario.workload, table.trim_fmt())
    }
}

impl Comparison {
    /// Each cell under its heading. The last few appear only in scenarios in which they mean something.
    fn cells(&self, Row { strategy, score, .. }: &Row) -> Vec<(&'static str, String)> {
        let slowdown = score.run_time_s.map(|seconds| seconds / self.fault_free_run_time_s);
        let mut cells = vec![
            ("strategy", name(strategy)),
            ("runs finished", percent_of_runs(score.finished)),
            ("requests", format!("{:.0}", score.requests)),
            ("failed requests", format!("{:.0}", score.failed_requests)),
            ("run time", time(score.run_time_s)),
            ("vs fault-free", slowdown.map_or("-".into(), |slowdown| format!("{slowdown:.2}x"))),
            ("last finish", time(score.last_finish_s)),
            ("slowest resume", time(score.slowest_resume_s)),
        ];
        if self.scenario.fallbacks > 0 {
            cells.push(("fallback answers", format!("{:.0}", score.fallback_answers)));
        }
        if self.scenario.fault.token_limit.is_some() {
            cells.push(("limit used", score.limit_used.map_or("-".into(), |used| format!("{:.0}%", 100.0 * used))));
            cells.push(("small, large wait", [score.smallest_wait_s, score.largest_wait_s].map(time).join(", ")));
        }
        cells
    }
}
