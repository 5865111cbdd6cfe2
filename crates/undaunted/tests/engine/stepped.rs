//! The state machine, stepped by hand.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use undaunted::recovery::{Abandoned, Recovery, Signal, Step};
use undaunted::{Failure, Plan, Policy, Settings};

use crate::script::{plain, seconds};

/// A call on a clock that jumps, which notes each step as `(seconds, what)`.
pub(crate) struct Call {
    pub(crate) recovery: Recovery,
    began: Instant,
    pub(crate) now: Instant,
    steps: Vec<(f64, String)>,
}

pub(crate) fn plan(settings: Settings, targets: &[&str]) -> Plan {
    Plan::over("test", Policy::model().with(&settings).unwrap(), targets.iter().copied())
}

pub(crate) fn unhedged() -> Settings {
    plain().max_retries(0).hedge_after(None)
}

impl Call {
    pub(crate) fn new(plan: Plan, set_up: impl FnOnce(Recovery) -> Recovery) -> Self {
        let now = Instant::now();
        let mut call =
            Self { recovery: set_up(Recovery::new(Arc::new(plan), now)), began: now, now, steps: Vec::new() };
        call.until(0.0);
        call
    }

    pub(crate) fn until(&mut self, end: f64) -> &mut Self {
        let end = self.began + seconds(end);
        loop {
            let what = match self.recovery.poll(self.now, Waker::noop()) {
                Step::Wait { until: Some(until) } if until <= end => {
                    self.now = until;
                    continue;
                }
                Step::Attempt(attempt) => format!("start {}", attempt.target().name()),
                Step::Abandon { number, reason } => format!("{reason:?} {number}"),
                Step::Retrying(_) => continue,
                _ => break,
            };
            self.steps.push(((self.now - self.began).as_millis() as f64 / 1e3, what));
        }
        self.now = end;
        self
    }

    pub(crate) fn signal(&mut self, at: f64, number: u32, signal: Signal) -> &mut Self {
        self.until(at);
        self.recovery.handle_signal(self.now, number, signal);
        self
    }

    pub(crate) fn end(&mut self, at: f64, number: u32, failure: Option<Failure>) -> &mut Self {
        self.until(at);
        self.recovery.handle_end(self.now, number, failure);
        self.until(at)
    }

    pub(crate) fn timed_out_at(&mut self) -> f64 {
        let wanted = format!("{:?} 1", Abandoned::TimedOut);
        self.until(1e5).steps.iter().find(|(_, what)| *what == wanted).expect("it times out").0
    }

    pub(crate) fn steps(&self) -> Vec<(f64, &str)> {
        self.steps.iter().map(|(at, what)| (*at, what.as_str())).collect()
    }
}
