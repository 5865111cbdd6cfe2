//! What a call has done so far, from which its report is made.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use super::report::WriteIdentity;
use crate::failure::Failure;
use crate::usage::{Prices, Usage};

/// Reports stay bounded under any `max_retries`.
const MOST_KEPT: usize = 1000;

#[derive(Debug, Clone, Copy)]
pub(super) struct Started {
    pub(super) number: u32,
    pub(super) target: usize,
    pub(super) wait: Duration,
    pub(super) at: Instant,
    pub(super) is_hedge: bool,
    pub(super) has_content: bool,
    pub(super) usage: Option<Usage>,
}

#[derive(Debug)]
pub(super) struct Failed {
    pub(super) attempt: Started,
    pub(super) ended: Instant,
    pub(super) failure: Failure,
}

impl Failed {
    pub(super) fn new(attempt: Started, ended: Instant, mut failure: Failure) -> Self {
        failure.was_definite = None;
        Self { attempt, ended, failure }
    }
}

/// Allocates nothing until an attempt fails.
#[derive(Debug, Default)]
pub(super) struct History {
    pub(super) count: u32,
    /// In the order in which they ended.
    pub(super) failed: Vec<Failed>,
    /// Those that were dropped with no verdict, and when.
    pub(super) cancelled: Vec<(Started, Instant)>,
    pub(super) winner: Option<Started>,
    /// An attempt whose answer was asked for again, and will do if nothing better comes.
    pub(super) suspect: Option<Started>,
    /// What the driver changed in each attempt, by its number.
    pub(super) changes: Vec<(u32, Cow<'static, str>)>,
    pub(super) waited: Duration,
    pub(super) usage: Option<Usage>,
    pub(super) cost: Option<f64>,
    pub(super) replayed: bool,
    pub(super) write: Option<WriteIdentity>,
}

impl History {
    pub(super) fn push(&mut self, failed: Failed) {
        self.failed.push(failed);
        if self.failed.len() > MOST_KEPT {
            // Never a target's last attempt, which may be the one that leads.
            let repeated = |index: &usize| {
                self.last_failed_on(self.failed[*index].attempt.target) != Some(self.failed[*index].attempt.number)
            };
            if let Some(index) = (MOST_KEPT / 2..MOST_KEPT).find(repeated) {
                self.failed.remove(index);
            }
        }
    }

    pub(super) fn push_cancelled(&mut self, attempt: Started, now: Instant) {
        if self.cancelled.len() == MOST_KEPT {
            self.cancelled.remove(MOST_KEPT / 2);
        }
        self.cancelled.push((attempt, now));
    }

    pub(super) fn push_change(&mut self, number: u32, change: Cow<'static, str>) {
        if self.changes.len() == MOST_KEPT {
            self.changes.remove(MOST_KEPT / 2);
        }
        self.changes.push((number, change));
    }

    pub(super) fn add_usage(&mut self, usage: Usage, prices: Option<Prices>) {
        *self.usage.get_or_insert_default() += usage;
        if let Some(prices) = prices {
            *self.cost.get_or_insert_default() += prices.cost(usage);
        }
    }

    pub(super) fn last_failed_on(&self, target: usize) -> Option<u32> {
        self.failed.iter().rfind(|failed| failed.attempt.target == target).map(|failed| failed.attempt.number)
    }
}
