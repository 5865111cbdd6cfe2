//! The primary target, which fails as its fault says.

use std::time::Duration;

use fastrand::Rng;
use undaunted::{Allowance, Delivery, Failure, Kind, RateLimits};

use super::bucket::Bucket;
use super::fault::{Error, Fault, Headers};
use super::workload::Request;

const MINUTE: Duration = Duration::from_secs(60);

/// What becomes of one request.
pub(super) enum Fate {
    /// It is answered after this long.
    Answer(Duration),
    Refusal(Failure),
    Hang,
}

pub(super) struct Provider {
    fault: Fault,
    rng: Rng,
    requests: Option<Bucket>,
    tokens: Option<Bucket>,
    /// Requests that are being answered.
    running: u32,
}

impl Provider {
    pub(super) fn new(fault: Fault, rng: Rng) -> Self {
        let requests = fault.limit.map(|limit| Bucket::new(limit, fault.burst.into(), fault.window));
        let tokens = fault.token_limit.map(|limit| Bucket::new(limit as f64 / 60.0, limit as f64, fault.window));
        Self { fault, rng, requests, tokens, running: 0 }
    }

    /// After an answer, [`on_done`](Self::on_done) must follow.
    pub(super) fn receive(&mut self, time: Duration, request: Request) -> Fate {
        self.buckets(request).for_each(|(bucket, _)| bucket.advance(time));
        if !self.fault.is_on(time) {
            self.running += 1;
            return Fate::Answer(request.latency);
        }
        if self.rng.f64() < self.fault.share {
            let outage_left = self.fault.end().filter(|_| self.fault.share == 1.0).map(|end| end - time);
            return self.strike(outage_left.unwrap_or_default());
        }
        let wait = self.buckets(request).filter_map(|(bucket, amount)| bucket.wait_for(amount)).max();
        if wait.is_some() || self.fault.slots.is_some_and(|slots| self.running >= slots) {
            return self.strike(wait.unwrap_or_default());
        }
        self.buckets(request).for_each(|(bucket, amount)| bucket.take(amount));
        self.running += 1;
        let load = self.fault.capacity.map_or(1.0, |capacity| f64::from(self.running) / f64::from(capacity));
        Fate::Answer(request.latency.mul_f64(load.max(1.0)))
    }

    /// An answer has ended, or its client has left.
    pub(super) fn on_done(&mut self) {
        self.running -= 1;
    }

    /// The headers of the response to the request just received.
    pub(super) fn headers(&mut self) -> Option<RateLimits> {
        let both = |allowance| RateLimits::new(Some(allowance), Some(allowance));
        Some(match self.fault.headers {
            Headers::None => return None,
            Headers::Honest => {
                let allowance = |bucket: &Option<Bucket>| bucket.as_ref().map(Bucket::allowance);
                RateLimits::new(allowance(&self.requests), allowance(&self.tokens))
            }
            Headers::Empty => both(Allowance::new(60, 0, Some(MINUTE))),
            Headers::Random => {
                let mut number = || self.rng.u64(..) >> self.rng.u32(32..64);
                both(Allowance::new(number(), number(), Some(Duration::from_millis(number()))))
            }
        })
    }

    /// The share used of the limit that was nearest to being used up.
    pub(super) fn limit_used(&self) -> Option<f64> {
        self.requests.iter().chain(&self.tokens).filter_map(Bucket::share_used).reduce(f64::max)
    }

    /// Each limit, and how much of it `request` needs.
    fn buckets(&mut self, request: Request) -> impl Iterator<Item = (&mut Bucket, f64)> {
        let tokens = request.size.map_or(0.0, |size| size.tokens as f64);
        let requests = self.requests.iter_mut().map(|bucket| (bucket, 1.0));
        requests.chain(self.tokens.iter_mut().map(move |bucket| (bucket, tokens)))
    }

    /// `wait` is how long the request would have to wait, as far as the provider knows.
    fn strike(&self, wait: Duration) -> Fate {
        let failure = match self.fault.error {
            Error::Hang => return Fate::Hang,
            Error::Unavailable => Failure::new(Kind::Overloaded).with_status(503),
            Error::TooMany => Failure::new(Kind::RateLimited).with_status(429).with_delivery(Delivery::Refused),
        };
        let exact = self.fault.exact_retry_after.then(|| Duration::from_secs_f64(wait.as_secs_f64().ceil().max(1.0)));
        Fate::Refusal(failure.with_wait_hint(exact.or(self.fault.retry_after)))
    }
}
