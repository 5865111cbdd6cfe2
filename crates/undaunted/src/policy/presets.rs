//! Every default, and how settings are laid over them.

use std::time::Duration;

use super::backoff::{Backoff, Curve, Jitter};
use super::settings::{KindSettings, Settings, WhenOpen};
use super::span::{HedgeAfter, Limit};

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

const fn minutes(minutes: u64) -> Duration {
    seconds(minutes * 60)
}

/// A value for every setting.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Values {
    pub(crate) max_retries: u32,
    /// Whether a target that is unavailable is retried for all of `max_wait`, whatever `max_retries` says.
    pub(crate) outwaits: bool,
    pub(super) curve: Curve,
    pub(super) quick_first_retry: bool,
    pub(crate) timeout: Option<Duration>,
    pub(crate) stream_timeout: Option<Duration>,
    pub(crate) first_token_timeout: Option<Duration>,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) hedge_after: HedgeAfter,
    pub(crate) max_slow_retries: u32,
    pub(crate) max_unreachable_retries: u32,
    /// Whether a count that the user chose holds for an unreachable target too. A tool's few
    /// retries are soon over; a model's may be meant to last through a long outage.
    count_covers_unreachable: bool,
    pub(crate) max_wait: Option<Duration>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) switch_after: Option<Duration>,
    pub(crate) failure_threshold: u32,
    pub(crate) cooldown: Duration,
    /// Whether the user has left `cooldown` to the preset, so that it may grow in a long outage.
    pub(crate) has_preset_cooldown: bool,
    pub(crate) when_open: WhenOpen,
    pub(crate) max_in_flight: Option<u32>,
    pub(crate) max_rate: Option<f64>,
    pub(crate) max_queue: u32,
}

pub(super) const TOOL: Values = Values {
    max_retries: 3,
    outwaits: false,
    curve: Curve {
        backoff: Backoff::Exponential,
        initial: Duration::from_millis(500),
        factor: 2.0,
        max: seconds(8),
        jitter: Jitter::Full,
    },
    quick_first_retry: true,
    timeout: Some(seconds(60)),
    stream_timeout: Some(seconds(60)),
    first_token_timeout: None,
    idle_timeout: None,
    hedge_after: HedgeAfter::Never,
    max_slow_retries: 3,
    max_unreachable_retries: 2,
    count_covers_unreachable: true,
    max_wait: Some(seconds(30)),
    deadline: None,
    switch_after: None,
    failure_threshold: 10,
    cooldown: seconds(2),
    has_preset_cooldown: true,
    when_open: WhenOpen::Wait,
    max_in_flight: None,
    max_rate: None,
    max_queue: 10_000,
};

pub(super) const MODEL: Values = Values {
    max_retries: 10,
    outwaits: true,
    curve: Curve { max: seconds(30), jitter: Jitter::Equal, ..TOOL.curve },
    quick_first_retry: false,
    timeout: Some(minutes(10)),
    stream_timeout: Some(minutes(60)),
    first_token_timeout: Some(minutes(10)),
    idle_timeout: Some(minutes(5)),
    hedge_after: HedgeAfter::Auto,
    max_slow_retries: 1,
    count_covers_unreachable: false,
    max_wait: Some(minutes(10)),
    switch_after: Some(seconds(2)),
    ..TOOL
};

impl Values {
    pub(crate) fn max_delay(&self) -> Duration {
        self.curve.max
    }

    pub(super) fn with(&self, set: &Settings) -> Self {
        let limit = |set: Option<Limit>, preset| set.map_or(preset, |limit| limit.0);
        Self {
            max_retries: set.max_retries.unwrap_or(self.max_retries),
            outwaits: self.outwaits && set.max_retries.is_none(),
            curve: self.curve_with(&set.backoff_for(None)),
            timeout: limit(set.timeout, self.timeout),
            stream_timeout: limit(set.timeout, self.stream_timeout),
            first_token_timeout: limit(set.first_token_timeout, self.first_token_timeout),
            idle_timeout: limit(set.idle_timeout, self.idle_timeout),
            hedge_after: set.hedge_after.unwrap_or(self.hedge_after),
            max_slow_retries: set.max_slow_retries.unwrap_or(self.max_slow_retries),
            max_unreachable_retries: set
                .max_unreachable_retries
                .or(set.max_retries.filter(|_| self.count_covers_unreachable))
                .unwrap_or(self.max_unreachable_retries),
            max_wait: limit(set.max_wait, self.max_wait),
            deadline: limit(set.deadline, self.deadline),
            switch_after: limit(set.switch_after, self.switch_after),
            failure_threshold: set.failure_threshold.unwrap_or(self.failure_threshold),
            cooldown: set.cooldown.map_or(self.cooldown, |span| span.0),
            has_preset_cooldown: set.cooldown.is_none(),
            when_open: set.when_open.unwrap_or(self.when_open),
            max_in_flight: set.max_in_flight.or(self.max_in_flight),
            max_rate: set.max_rate.or(self.max_rate),
            max_queue: set.max_queue.unwrap_or(self.max_queue),
            ..*self
        }
    }

    pub(super) fn curve_with(&self, set: &KindSettings) -> Curve {
        let initial = set.initial_delay.map_or(self.curve.initial, |span| span.0);
        Curve {
            backoff: set.backoff.unwrap_or(self.curve.backoff),
            initial,
            factor: set.backoff_factor.unwrap_or(self.curve.factor),
            // A preset's cap never cuts a delay that the user chose.
            max: set.max_delay.map_or(self.curve.max.max(initial), |span| span.0),
            jitter: set.jitter.unwrap_or(self.curve.jitter),
        }
    }
}
