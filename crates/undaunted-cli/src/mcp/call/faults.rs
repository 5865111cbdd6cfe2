//! What went wrong in a call, kept until the state machine says which attempt leads.

use undaunted::{Attempt, Report};

use crate::mcp::fault::Fault;

pub(super) struct Failed {
    pub(super) report: Report,
    /// What went wrong in the attempt that leads the report, unless it timed out or there was none.
    pub(super) fault: Option<Fault>,
}

/// The latest fault at each target, one of which a failed call will show.
#[derive(Default)]
pub(super) struct Faults(Vec<(usize, u32, Fault)>);

impl Faults {
    pub(super) fn push(&mut self, attempt: &Attempt, fault: Fault) {
        self.0.retain(|(target, ..)| *target != attempt.target_index());
        self.0.push((attempt.target_index(), attempt.number(), fault));
    }

    pub(super) fn latest(&self) -> Option<&Fault> {
        self.0.last().map(|(.., fault)| fault)
    }

    pub(super) fn conclude(self, report: Report) -> Failed {
        let leading = report.leading_attempt().map(|attempt| attempt.number);
        let fault = self.0.into_iter().find(|(_, number, _)| Some(*number) == leading).map(|(.., fault)| fault);
        Failed { report, fault }
    }
}
