//! What a user may set. Each is optional, and is laid over a preset by [`Policy::with`](super::Policy::with).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::backoff::{Backoff, Jitter};
use super::span::{HedgeAfter, Limit, Span};
use super::validate::{self, PolicyError, check, count_from, factor_rule, rate_rule, timeout_rule};
use crate::failure::{Action, Kind};

/// What a caller with no fallback does at an open gate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WhenOpen {
    /// Wait in arrival order, within `max_wait`.
    Wait,
    /// Fail at once, as a classic circuit breaker does.
    Fail,
}

/// Declares each setting once, for the field, its builder method and its merging.
macro_rules! settings {
    (
        $(#[doc = $struct_doc:literal])*
        $name:ident {
            $($(#[doc = $doc:literal])* $(#[serde($($serde:tt)*)])? $field:ident($argument:ty): $type:ty,)*
        }
        $($extra:tt)*
    ) => {
        $(#[doc = $struct_doc])*
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $(
                $(#[doc = $doc])*
                #[serde(skip_serializing_if = "Option::is_none", $($($serde)*)?)]
                pub $field: Option<$type>,
            )*
            $($extra)*
        }

        impl $name {
            /// Nothing set.
            pub fn new() -> Self {
                Self::default()
            }

            $(
                $(#[doc = $doc])*
                #[must_use]
                pub fn $field(mut self, value: $argument) -> Self {
                    self.$field = Some(value.into());
                    self
                }
            )*

            pub(super) fn overlay(&mut self, over: &Self) {
                $(if over.$field.is_some() {
                    self.$field.clone_from(&over.$field);
                })*
            }
        }
    };
}

settings! {
    /// Changes to a policy, under the names used in TOML, flags and Python.
    Settings {
        /// Retries after the first attempt, for each target. Once set, a hard ceiling, probes and hedges included.
        #[serde(deserialize_with = "validate::count")]
        max_retries(u32): u32,
        /// The same count with the first attempt included. Set this or `max_retries`, not both.
        #[serde(deserialize_with = "validate::positive_count")]
        max_attempts(u32): u32,
        /// How the wait grows.
        backoff(Backoff): Backoff,
        /// The wait before the first retry.
        initial_delay(impl Into<Span>): Span,
        /// What an exponential wait is multiplied by each time; 0 keeps it constant.
        #[serde(deserialize_with = "validate::factor")]
        backoff_factor(f64): f64,
        /// The longest wait between attempts, unless the target asks for more.
        max_delay(impl Into<Span>): Span,
        /// How waits are randomised.
        jitter(Jitter): Jitter,
        /// How long one attempt may take, body included.
        #[serde(deserialize_with = "validate::timeout")]
        timeout(impl Into<Limit>): Limit,
        /// How long a stream may take to give its first content.
        #[serde(deserialize_with = "validate::timeout")]
        first_token_timeout(impl Into<Limit>): Limit,
        /// How long a stream may then go without content. Keep-alives do not count.
        #[serde(deserialize_with = "validate::timeout")]
        idle_timeout(impl Into<Limit>): Limit,
        /// When an attempt that has given nothing gets a second beside it.
        hedge_after(impl Into<HedgeAfter>): HedgeAfter,
        /// Retries of attempts that failed after a minute or more, and so may have been billed.
        #[serde(deserialize_with = "validate::count")]
        max_slow_retries(u32): u32,
        /// Retries of a DNS failure or refused connection, until the target has answered once.
        #[serde(deserialize_with = "validate::count")]
        max_unreachable_retries(u32): u32,
        /// All of one call's waiting, in backoff or at a gate.
        max_wait(impl Into<Limit>): Limit,
        /// How long the whole call may take.
        #[serde(deserialize_with = "validate::timeout")]
        deadline(impl Into<Limit>): Limit,
        /// Move on to a fallback when the next wait would be longer than this. With none, a
        /// target's retries are used up first.
        switch_after(impl Into<Limit>): Limit,
        /// The only kinds that may fall back. By default, all those whose action is not `stop`.
        fall_back_on(impl Into<Vec<Kind>>): Vec<Kind>,
        /// Consecutive failures that open a gate; 0 never opens it.
        #[serde(deserialize_with = "validate::count")]
        failure_threshold(u32): u32,
        /// The time between probes of an open gate.
        cooldown(impl Into<Span>): Span,
        /// What a caller with no fallback does at an open gate.
        when_open(WhenOpen): WhenOpen,
        /// The most attempts that run at once on one target.
        #[serde(deserialize_with = "validate::positive_count")]
        max_in_flight(u32): u32,
        /// The most attempts started each second on one target.
        #[serde(deserialize_with = "validate::rate")]
        max_rate(f64): f64,
        /// The most callers that wait at one gate. Any more are refused at once.
        #[serde(deserialize_with = "validate::positive_count")]
        max_queue(u32): u32,
    }
    /// Changes for single kinds of failure.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub on: BTreeMap<Kind, KindSettings>,
}

settings! {
    /// Changes to a policy for one kind of failure.
    KindSettings {
        /// What to do, whatever the classifier said.
        action(Action): Action,
        /// How the wait grows.
        backoff(Backoff): Backoff,
        /// The wait before the first retry.
        initial_delay(impl Into<Span>): Span,
        /// What an exponential wait is multiplied by each time; 0 keeps it constant.
        #[serde(deserialize_with = "validate::factor")]
        backoff_factor(f64): f64,
        /// The longest wait between attempts, unless the target asks for more.
        max_delay(impl Into<Span>): Span,
        /// How waits are randomised.
        jitter(Jitter): Jitter,
    }
}

impl Settings {
    /// Changes for one kind of failure.
    #[must_use]
    pub fn on(mut self, kind: Kind, settings: KindSettings) -> Self {
        self.on.insert(kind, settings);
        self
    }

    pub(super) fn validate(&self) -> Result<(), PolicyError> {
        if let (Some(retries), Some(attempts)) = (self.max_retries, self.max_attempts) {
            let problem =
                format!("it is {attempts} and `max_retries` is {retries}; both set the same count, so keep one");
            return Err(PolicyError::new("max_attempts", problem));
        }
        check("max_attempts", self.max_attempts.map(i64::from), count_from::<1>)?;
        check("max_in_flight", self.max_in_flight.map(i64::from), count_from::<1>)?;
        check("max_queue", self.max_queue.map(i64::from), count_from::<1>)?;
        check("backoff_factor", self.backoff_factor, factor_rule)?;
        check("max_rate", self.max_rate, rate_rule)?;
        check("timeout", self.timeout, timeout_rule)?;
        check("first_token_timeout", self.first_token_timeout, timeout_rule)?;
        check("idle_timeout", self.idle_timeout, timeout_rule)?;
        check("deadline", self.deadline, timeout_rule)?;
        for (kind, settings) in &self.on {
            check(&format!("on.{kind}.backoff_factor"), settings.backoff_factor, factor_rule)?;
        }
        Ok(())
    }

    /// Takes every setting that `over` has, and keeps the rest.
    pub(super) fn merge(&mut self, over: &Self) {
        self.overlay(over);
        // One name for the count from here on, so that a later layer may use either.
        if let Some(attempts) = self.max_attempts.take() {
            self.max_retries = Some(attempts - 1);
        }
        for (kind, settings) in &over.on {
            self.on.entry(*kind).or_default().overlay(settings);
        }
    }

    /// The backoff settings in force for a kind, or for all.
    pub(super) fn backoff_for(&self, kind: Option<Kind>) -> KindSettings {
        let Self { backoff, initial_delay, backoff_factor, max_delay, jitter, .. } = *self;
        let mut settings = KindSettings { action: None, backoff, initial_delay, backoff_factor, max_delay, jitter };
        if let Some(own) = kind.and_then(|kind| self.on.get(&kind)) {
            settings.overlay(own);
        }
        KindSettings { action: None, ..settings }
    }
}
