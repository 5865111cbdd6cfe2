//! The two limits that headers report, taken together.

use std::time::{Duration, Instant};

use super::budget::{Budget, Position};
use super::sends::Sent;
use crate::rate_limits::RateLimits;

#[derive(Debug, Default)]
pub(super) struct Headers {
    requests: Budget,
    tokens: Budget,
}

impl Headers {
    pub(super) fn on_headers(&mut self, sent: Sent, limits: &RateLimits) {
        let [by_count, by_tokens] = positions(sent);
        limits.requests.into_iter().for_each(|allowance| self.requests.on_headers(by_count, allowance));
        limits.tokens.into_iter().for_each(|allowance| self.tokens.on_headers(by_tokens, allowance));
    }

    /// If they say that too little remained for this request, and can be believed: the longest that this can last.
    pub(super) fn on_refusal(&mut self, now: Instant, sent: Sent, tokens: f64) -> Option<Duration> {
        let [by_count, by_tokens] = positions(sent);
        self.requests.on_refusal(now, by_count, 1.0).max(self.tokens.on_refusal(now, by_tokens, tokens))
    }

    /// When there will be room for a request of so many tokens, after the send with this number and running total.
    pub(super) fn due(&self, number: u64, tokens_so_far: u64, tokens: f64) -> Option<Instant> {
        self.requests.due(number as f64, 1.0).max(self.tokens.due(tokens_so_far as f64, tokens))
    }

    /// How many requests of so many tokens they allow each second.
    pub(super) fn rate(&self, tokens: f64) -> Option<f64> {
        self.requests.rate(1.0).into_iter().chain(self.tokens.rate(tokens)).reduce(f64::min)
    }

    pub(super) fn are_enough(&self) -> bool {
        self.requests.is_enough() || self.tokens.is_enough()
    }

    pub(super) fn relax(&mut self) {
        self.requests.relax();
        self.tokens.relax();
    }
}

fn positions(Sent { number, at, tokens_so_far, .. }: Sent) -> [Position; 2] {
    [number, tokens_so_far].map(|spent| Position { number, at, spent: spent as f64 })
}
