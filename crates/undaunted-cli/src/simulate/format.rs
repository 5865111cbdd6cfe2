//! How values are written, in text and in JSON.

use std::time::Duration;

use clap::ValueEnum;
use serde::{Serialize, Serializer};

/// What the command line calls `value`.
pub(super) fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

/// Durations are seconds in JSON.
pub(super) fn seconds<S: Serializer>(
    duration: &(impl Into<Option<Duration>> + Copy),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    (*duration).into().map(|duration| duration.as_secs_f64()).serialize(serializer)
}

/// A share that the user gave, as a percentage with no rounding error showing.
pub(super) fn percent(share: f64) -> String {
    format!("{}%", (share * 1e6).round() / 1e4)
}

/// A share of runs, rounded down, so that only every run makes 100%.
pub(super) fn percent_of_runs(share: f64) -> String {
    format!("{:.1}%", (share * 1000.0 + 1e-9).floor() / 10.0)
}

/// A measured time, or a dash if there was nothing to time.
pub(super) fn time(seconds: Option<f64>) -> String {
    seconds.map_or("-".into(), |seconds| format!("{seconds:.1} s"))
}
