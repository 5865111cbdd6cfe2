//! What goes wrong, and to whom.

use std::fmt;

use serde::Serialize;

use super::fault::Fault;
use super::workload::Workload;

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Scenario {
    pub(super) name: String,
    pub(super) workload: Workload,
    /// It strikes only the primary target.
    pub(super) fault: Fault,
    /// Healthy targets behind the primary.
    pub(super) fallbacks: usize,
}

impl Scenario {
    pub(super) fn targets(&self) -> usize {
        1 + self.fallbacks
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.fault)?;
        match self.fallbacks {
            0 => Ok(()),
            1 => f.write_str(", with a healthy fallback"),
            count => write!(f, ", with {count} healthy fallbacks"),
        }
    }
}
