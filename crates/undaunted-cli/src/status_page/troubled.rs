//! The latest calls that did not simply succeed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use undaunted::text::printable;
use undaunted::{Outcome, Report};

const MOST_CALLS: usize = 50;
/// How far back a call looks for one like it.
const RECENT: usize = 5;
/// Of a call with more, the first and the last are kept.
const MOST_ATTEMPTS: usize = 20;
/// Clients choose the name of a model, so it may be of any length.
const LONGEST_MODEL: usize = 200;
/// A shorter wait at a gate is not worth anybody's attention.
const NOTABLE_WAIT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Troubled {
    calls: VecDeque<Arc<Call>>,
    count: u64,
}

#[derive(Serialize)]
pub(super) struct Call {
    /// Counts from 1, so that the page can ask for only what is new.
    id: u64,
    /// The id of the first of the calls that it stands for, and how many those are.
    first_id: u64,
    times: u64,
    ended_ms: i64,
    model: Option<String>,
    summary: String,
    #[serde(flatten)]
    report: Report,
}

impl Troubled {
    pub(super) fn consider(&mut self, report: &Report, model: Option<&str>) {
        let is_plain = matches!(report.outcome, Outcome::Success | Outcome::Cancelled)
            && report.waited < NOTABLE_WAIT
            && report.attempts.iter().all(|it| it.number == 1 && it.target_index == 0)
            && (report.outcome == Outcome::Success || report.failures().next().is_none());
        if is_plain {
            return;
        }
        let (summary, mut report) = (report.summary(), report.clone());
        if report.attempts.len() > MOST_ATTEMPTS {
            report.attempts.drain(MOST_ATTEMPTS / 2..report.attempts.len() - MOST_ATTEMPTS / 2);
            report.attempts.shrink_to_fit();
        }
        let model = model.map(|model| printable(&model[..model.floor_char_boundary(LONGEST_MODEL)]).into_owned());
        self.count += 1;
        // In an outage every call goes straight to the fallback, and would push out the few that tell the story.
        let alike =
            self.calls.iter().take(RECENT).position(|call| call.model == model && is_alike(&call.report, &report));
        let earlier = alike.and_then(|index| self.calls.remove(index));
        let (first_id, times) = earlier.map_or((self.count, 1), |earlier| (earlier.first_id, earlier.times + 1));
        self.calls.truncate(MOST_CALLS - 1);
        let ended_ms = jiff::Timestamp::now().as_millisecond();
        self.calls.push_front(Arc::new(Call { id: self.count, first_id, times, ended_ms, model, summary, report }));
    }

    /// The calls that ended after the one with this id, newest first.
    pub(super) fn after(&self, id: u64) -> Vec<Arc<Call>> {
        self.calls.iter().take_while(|call| call.id > id).cloned().collect()
    }
}

/// Whether both made one attempt with no wait, at the same target and with the same end.
fn is_alike(one: &Report, other: &Report) -> bool {
    let ([first], [second]) = (&one.attempts[..], &other.attempts[..]) else { return false };
    one.waited.max(other.waited) < NOTABLE_WAIT
        && (&one.operation, one.outcome, &one.write) == (&other.operation, other.outcome, &other.write)
        && (&first.target, &first.failure) == (&second.target, &second.failure)
}
