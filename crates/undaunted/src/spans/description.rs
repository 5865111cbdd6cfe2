//! All of a call's spans at once, for a binding in another language.

use serde::{Deserialize, Serialize};

use super::destination::Destination;
use super::span::Span;
use super::subject::Subject;
use crate::recovery::Report;

/// What a binding knows of a call, as serde carries it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Description {
    subject: Subject<'static>,
    /// In the order of the plan. Any may be left out from the end.
    targets: Vec<Destination<'static>>,
}

/// The spans of one call.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Spans {
    /// The parent of the rest.
    pub call: Span,
    /// Each attempt's number, and its span.
    pub attempts: Vec<(u32, Span)>,
}

impl Description {
    /// The spans of the call that `report` is about.
    pub fn spans(&self, report: &Report) -> Spans {
        let unknown = Destination::default();
        let target = |index| self.targets.get(index).unwrap_or(&unknown);
        let attempts = report.attempts.iter();
        Spans {
            call: self.subject.call_span(report, target(0)),
            attempts: attempts
                .map(|it| (it.number, self.subject.attempt_span(report, it, target(it.target_index))))
                .collect(),
        }
    }
}
