//! One attempt while it runs: what it has shown so far, and when its time is up.

use std::time::{Duration, Instant};

use super::history::Started;
use super::plan::Plan;
use super::signal::Signal;
use crate::failure::Failure;
use crate::gate::Permit;
use crate::time::{after, earlier};

/// How long a target may keep quiet after its answer is whole, when at most the usage is still to come.
const MAX_QUIET_AFTER_ANSWER: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Running {
    pub(super) attempt: Started,
    pub(super) permit: Permit,
    /// `timeout` counts from here.
    began: Instant,
    /// `first_token_timeout` and `idle_timeout` count from here.
    heard: Instant,
    pub(super) read_timeout: Option<ReadTimeout>,
    /// The read timeout counts from here.
    last_bytes: Instant,
    stopped: Option<(Stop, Instant)>,
    /// It has shown that it is being served, or has begun something that must not be done twice.
    pub(super) is_under_way: bool,
    pub(super) has_write_inside: bool,
    /// The answer is whole, with this remark on it.
    pub(super) answer: Option<Option<Failure>>,
}

/// How long the caller would have waited for bytes from a target.
#[derive(Debug, Clone, Copy)]
pub(super) struct ReadTimeout {
    pub(super) length: Duration,
    pub(super) ends_at_head: bool,
}

/// Why some of an attempt's timers stand still.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Stop {
    Queued,
    Stalled,
    Paused,
}

impl Running {
    pub(super) fn new(attempt: Started, permit: Permit, read_timeout: Option<ReadTimeout>) -> Self {
        Self {
            attempt,
            permit,
            began: attempt.at,
            heard: attempt.at,
            read_timeout,
            last_bytes: attempt.at,
            stopped: None,
            is_under_way: false,
            has_write_inside: false,
            answer: None,
        }
    }

    pub(super) fn is_sent(&self) -> bool {
        !matches!(self.stopped, Some((Stop::Queued, _)))
    }

    pub(super) fn waits_for_caller(&self) -> bool {
        matches!(self.stopped, Some((Stop::Stalled | Stop::Paused, _)))
    }

    pub(super) fn note(&mut self, now: Instant, signal: Signal) {
        self.last_bytes = now;
        if matches!(signal, Signal::Bytes | Signal::Progress | Signal::Content) {
            self.read_timeout.take_if(|timeout| timeout.ends_at_head);
        }
        match signal {
            Signal::Queued => self.stopped = Some((Stop::Queued, now)),
            Signal::Sent => (self.began, self.heard, self.stopped) = (now, now, None),
            Signal::Progress => (self.heard, self.is_under_way) = (now, true),
            Signal::Renewed => (self.began, self.heard, self.is_under_way) = (now, now, true),
            // Another choice may begin after all before it have finished.
            Signal::Content => {
                (self.heard, self.attempt.has_content, self.is_under_way, self.answer) = (now, true, true, None)
            }
            Signal::Answered(remark) => (self.heard, self.is_under_way, self.answer) = (now, true, Some(remark)),
            Signal::Stalled => self.stop(Stop::Stalled, now),
            Signal::Paused => self.stop(Stop::Paused, now),
            Signal::Resumed => self.resume(now),
            Signal::Committed => self.is_under_way = true,
            Signal::WriteInside(is_inside) => (self.has_write_inside, self.is_under_way) = (is_inside, true),
            Signal::Bytes | Signal::Changed(_) | Signal::Usage(_) | Signal::Limits(_) => {}
        }
    }

    fn stop(&mut self, stop: Stop, now: Instant) {
        self.resume(now);
        (self.stopped, self.is_under_way) = (Some((stop, now)), true);
    }

    fn resume(&mut self, now: Instant) {
        let Some((stop, since)) = self.stopped.take() else { return };
        let lasted = now.saturating_duration_since(since);
        self.heard = now.min(self.heard + lasted);
        if stop != Stop::Stalled {
            self.began = now.min(self.began + lasted);
        }
    }

    /// When the caller would have stopped waiting for the target.
    pub(super) fn read_expires(&self) -> Option<Instant> {
        let applies = self.stopped.is_none() && self.answer.is_none();
        self.read_timeout.filter(|_| applies).map(|timeout| after(self.last_bytes, timeout.length))
    }

    /// When the first of its own timers runs out. An answer that flows is a stream, whatever was planned.
    pub(super) fn expires(&self, plan: &Plan) -> Option<Instant> {
        let limits = plan.policy.values();
        let timeout = if plan.streaming || self.attempt.has_content { limits.stream_timeout } else { limits.timeout };
        let quiet = match (&self.answer, self.attempt.has_content) {
            (Some(_), _) => {
                Some(limits.idle_timeout.map_or(MAX_QUIET_AFTER_ANSWER, |idle| idle.min(MAX_QUIET_AFTER_ANSWER)))
            }
            (None, true) => limits.idle_timeout,
            (None, false) => limits.first_token_timeout.filter(|_| plan.streaming),
        };
        let timeout = timeout.map(|timeout| after(self.began, timeout));
        match self.stopped {
            None => earlier(earlier(timeout, self.read_expires()), quiet.map(|quiet| after(self.heard, quiet))),
            Some((Stop::Stalled, _)) => timeout,
            Some(_) => None,
        }
    }
}
