//! Undaunted's own state machine and gates, as a client.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use undaunted::recovery::{Recovery, Signal, Step};
use undaunted::{Outcome, Plan, Policy, Usage};

use super::interface::{Client, Event, Next};
use crate::simulate::scenario::Scenario;
use crate::simulate::workload::Request;

pub(in crate::simulate) struct Undaunted(Arc<Plan>);

pub(in crate::simulate) struct Call {
    recovery: Recovery,
    usage: Option<Usage>,
}

impl Undaunted {
    pub(in crate::simulate) fn new(policy: &Policy, scenario: &Scenario) -> Self {
        let plan = Plan::over("call", policy.clone(), (0..scenario.targets()).map(|index| format!("target {index}")));
        Self(Arc::new(if scenario.workload.stream { plan.streaming() } else { plan }))
    }
}

impl Client for Undaunted {
    type Call = Call;

    fn begin(&mut self, now: Instant, request: Request, seed: u64) -> Call {
        let recovery = Recovery::new(self.0.clone(), now).seeded(seed);
        match request.size {
            Some(size) => Call { recovery: recovery.with_cost(size.estimate), usage: Some(Usage::new(size.tokens, 0)) },
            None => Call { recovery, usage: None },
        }
    }

    fn poll(&mut self, call: &mut Call, now: Instant, waker: &Waker) -> Next {
        loop {
            return match call.recovery.poll(now, waker) {
                Step::Attempt(attempt) => Next::Send { attempt: attempt.number(), target: attempt.target_index() },
                Step::Abandon { number, .. } => Next::Abandon(number),
                Step::Retrying(_) => continue,
                Step::Wait { until } => Next::Wait(until),
                Step::Finish(Outcome::Success) => Next::Succeed,
                Step::Finish(_) => Next::Fail,
                step => unreachable!("a safe call with no hooks was given {step:?}"),
            };
        }
    }

    fn handle(&mut self, Call { recovery, usage }: &mut Call, now: Instant, attempt: u32, event: Event) {
        match event {
            Event::Headers(limits) => recovery.handle_signal(now, attempt, Signal::Limits(limits)),
            Event::Content => {
                recovery.handle_signal(now, attempt, Signal::Content);
                recovery.handle_signal(now, attempt, Signal::Committed);
            }
            Event::Answer => {
                if let Some(usage) = *usage {
                    recovery.handle_signal(now, attempt, Signal::Usage(usage));
                }
                recovery.handle_end(now, attempt, None);
            }
            Event::Refusal(failure) => recovery.handle_end(now, attempt, Some(failure)),
        }
    }
}
