//! How the calls went, for the summary at the end of a run.

use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use undaunted::recovery::GaveUp;
use undaunted::{Outcome, Report, Usage};

use super::notice::notice;
use super::status::Status;
use crate::proxy::{Observer, Wait};
use crate::sync::lock;

pub(super) struct Tally {
    counts: Mutex<Counts>,
    status: Status,
}

#[derive(Default)]
struct Counts {
    calls: u64,
    recovered: u64,
    failed: u64,
    unknown: u64,
    cancelled: u64,
    waited: Duration,
    usage: Option<Usage>,
    cost: Option<f64>,
    /// Some tokens were used at a target that has no prices.
    has_unpriced: bool,
    /// A stream broke after its text had begun to reach the agent.
    has_broken_stream: bool,
}

impl Tally {
    pub(super) fn new(status: Status) -> Self {
        Self { counts: Mutex::default(), status }
    }

    pub(super) fn sum_up(&self) {
        if lock(&self.counts).has_broken_stream {
            notice("a stream broke after its text had begun; with hold = \"everything\" on the route, it is retried");
        }
        notice(self);
    }
}

impl Observer for Tally {
    fn finished(&self, report: &Report) {
        let counts = &mut *lock(&self.counts);
        counts.calls += 1;
        match report.outcome {
            // A call that an open gate sent straight to a fallback was saved too, in a single attempt.
            Outcome::Success => {
                let was_saved = report.attempts.iter().any(|attempt| attempt.number > 1 || attempt.target_index > 0);
                counts.recovered += u64::from(was_saved);
            }
            Outcome::Unknown => counts.unknown += 1,
            Outcome::Cancelled => counts.cancelled += 1,
            _ => counts.failed += 1,
        }
        counts.has_broken_stream |= report.gave_up == Some(GaveUp::Committed);
        counts.waited += report.waited;
        if let Some(usage) = report.usage {
            *counts.usage.get_or_insert_default() += usage;
            counts.has_unpriced |= report.cost.is_none();
        }
        if let Some(cost) = report.cost {
            *counts.cost.get_or_insert_default() += cost;
        }
    }

    fn waiting(&self, call: u64, wait: Wait) {
        self.status.waiting(call, wait);
    }

    fn resumed(&self, call: u64) {
        self.status.resumed(call);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { calls, recovered, failed, unknown, cancelled, waited, usage, cost, has_unpriced, .. } =
            *lock(&self.counts);
        if calls == 0 {
            return f.write_str("0 calls; a client that sets its own base URL does not pass through the proxy");
        }
        write!(f, "{calls} call{}, {recovered} recovered, {failed} failed", if calls == 1 { "" } else { "s" })?;
        for (count, what) in [(unknown, "with outcome unknown"), (cancelled, "cancelled")] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        write!(f, "; waited {:.1} s", waited.as_secs_f64())?;
        if let Some(usage) = usage {
            write!(f, "; {} tokens ({} in, {} out)", usage.total(), usage.input_tokens, usage.output_tokens)?;
        }
        if let Some(cost) = cost {
            let digits = if cost < 0.01 { 6 } else { 4 };
            write!(f, "; cost {}{cost:.digits$}", if has_unpriced { "at least " } else { "" })?;
        }
        Ok(())
    }
}
