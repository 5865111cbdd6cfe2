//! What the person at the terminal is told: that a call is waiting, and at the end how the calls went.

use std::collections::HashMap;
use std::fmt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use undaunted::recovery::GaveUp;
use undaunted::{Outcome, Report, Usage};

use crate::proxy::{Observer, Wait};
use crate::sync::lock;

/// However many calls are waiting on a route, it gets one line in this time.
const BETWEEN_NOTICES: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Tally(Mutex<Counts>);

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
    last_notice: HashMap<String, Instant>,
}

impl Tally {
    pub(super) fn sum_up(&self) {
        if lock(&self.0).has_broken_stream {
            super::notice(
                "a stream broke after its text had begun; with hold = \"everything\" on the route, it is retried",
            );
        }
        super::notice(self);
    }
}

impl Observer for Tally {
    fn finished(&self, report: &Report) {
        let counts = &mut *lock(&self.0);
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

    fn waiting(&self, _: u64, Wait { route, target, failure, next_try }: Wait) {
        let mut counts = lock(&self.0);
        let is_brief = next_try.is_some_and(|next| next < Instant::now() + Duration::from_secs(3));
        if is_brief || counts.last_notice.get(&route).is_some_and(|last| last.elapsed() < BETWEEN_NOTICES) {
            return;
        }
        counts.last_notice.insert(route.clone(), Instant::now());
        drop(counts);
        super::notice(match failure {
            Some(kind) => format!("{route}: waiting to retry after {kind}"),
            None => format!("{route}: waiting for {target} to take calls again"),
        });
    }

    fn resumed(&self, _: u64) {}
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { calls, recovered, failed, unknown, cancelled, waited, usage, cost, has_unpriced, .. } =
            *lock(&self.0);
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
