//! A preset with settings laid over it, and what is then in force.

use std::sync::Arc;
use std::time::Duration;

use super::backoff::Curve;
use super::presets::{self, Values};
use super::settings::{KindSettings, Settings};
use super::span::HedgeAfter;
use super::validate::PolicyError;
use crate::failure::{Action, Failure, Kind};

/// A valid policy. Cloning it is cheap, and the default is [`Policy::tool`].
#[derive(Debug, Clone, PartialEq)]
pub struct Policy(Arc<Layers>);

#[derive(Debug, PartialEq)]
struct Layers {
    preset: &'static Values,
    settings: Settings,
    values: Values,
}

impl Policy {
    /// For tool calls: a few quick retries.
    pub fn tool() -> Self {
        Self::new(&presets::TOOL, Settings::new())
    }

    /// For model calls: patient enough for an outage of ten minutes, wary of hangs, and quick to fall back.
    pub fn model() -> Self {
        Self::new(&presets::MODEL, Settings::new())
    }

    /// The tool preset with [`Settings::from_env`] laid over it.
    pub fn from_env(prefix: &str) -> Result<Self, PolicyError> {
        Self::tool().with(&Settings::from_env(prefix)?)
    }

    fn new(preset: &'static Values, settings: Settings) -> Self {
        Self(Arc::new(Layers { preset, values: preset.with(&settings), settings }))
    }

    /// This policy with `settings` laid over it, or an error that names the first bad one.
    pub fn with(&self, settings: &Settings) -> Result<Self, PolicyError> {
        settings.validate()?;
        let mut merged = self.0.settings.clone();
        merged.merge(settings);
        Ok(Self::new(self.0.preset, merged))
    }

    /// What has been laid over the preset.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// Every setting that is in force, the preset's included.
    pub fn effective(&self) -> Settings {
        let values = self.values();
        let mut all = Settings::new()
            .max_retries(values.max_retries)
            .backoff(values.curve.backoff)
            .initial_delay(values.curve.initial)
            .backoff_factor(values.curve.factor)
            .max_delay(values.curve.max)
            .jitter(values.curve.jitter)
            .timeout(values.timeout)
            .first_token_timeout(values.first_token_timeout)
            .idle_timeout(values.idle_timeout)
            .hedge_after(values.hedge_after)
            .max_slow_retries(values.max_slow_retries)
            .max_unreachable_retries(values.max_unreachable_retries)
            .max_wait(values.max_wait)
            .deadline(values.deadline)
            .switch_after(values.switch_after)
            .failure_threshold(values.failure_threshold)
            .cooldown(values.cooldown)
            .when_open(values.when_open)
            .max_queue(values.max_queue);
        all.merge(self.settings());
        all
    }

    /// Retries after the first attempt, for each target.
    pub fn max_retries(&self) -> u32 {
        self.values().max_retries
    }

    /// Whether an unavailable target is retried for all of `max_wait`, past [`max_retries`](Self::max_retries).
    /// That is so under the model preset, until the count is set.
    pub fn outwaits_outages(&self) -> bool {
        self.values().outwaits
    }

    /// The longest wait between attempts, unless the target asks for more.
    pub fn max_delay(&self) -> Duration {
        self.values().curve.max
    }

    /// How long one attempt may take.
    pub fn timeout(&self) -> Option<Duration> {
        self.values().timeout
    }

    /// How long one streamed attempt may take. It differs from `timeout` only while that is unset.
    pub fn stream_timeout(&self) -> Option<Duration> {
        self.values().stream_timeout
    }

    /// How long a stream may take to give its first content.
    pub fn first_token_timeout(&self) -> Option<Duration> {
        self.values().first_token_timeout
    }

    /// How long a stream may then go without content.
    pub fn idle_timeout(&self) -> Option<Duration> {
        self.values().idle_timeout
    }

    /// When a silent attempt gets a second beside it.
    pub fn hedge_after(&self) -> HedgeAfter {
        self.values().hedge_after
    }

    /// The names of the settings for streams that have been set, for a front with no streams to warn of.
    pub fn stream_settings(&self) -> impl Iterator<Item = &'static str> {
        let Settings { first_token_timeout, idle_timeout, .. } = *self.settings();
        let settings = [("first_token_timeout", first_token_timeout), ("idle_timeout", idle_timeout)];
        settings.into_iter().filter(|(_, limit)| limit.is_some_and(|limit| limit.0.is_some())).map(|(name, _)| name)
    }

    /// How long one call may wait in all.
    pub fn max_wait(&self) -> Option<Duration> {
        self.values().max_wait
    }

    /// How long the whole call may take.
    pub fn deadline(&self) -> Option<Duration> {
        self.values().deadline
    }

    /// The wait before retry number `retry`, from 0, before jitter and hints.
    pub fn delay(&self, retry: u32) -> Duration {
        self.values().curve.base(retry)
    }

    /// [`delay`](Self::delay) for each retry that is allowed.
    pub fn schedule(&self) -> impl Iterator<Item = Duration> + '_ {
        (0..self.max_retries()).map(|retry| self.delay(retry))
    }

    #[inline]
    pub(crate) fn values(&self) -> &Values {
        &self.0.values
    }

    pub(crate) fn curve(&self, kind: Kind) -> Curve {
        self.0.preset.curve_with(&self.settings().backoff_for(Some(kind)))
    }

    /// Whether the user has left the backoff for this kind to the preset.
    pub(crate) fn has_preset_backoff(&self, kind: Kind) -> bool {
        self.settings().backoff_for(Some(kind)) == KindSettings::new()
    }

    /// Whether the first failure of this kind is retried at once. Any backoff setting turns that off.
    pub(crate) fn retries_at_once(&self, kind: Kind) -> bool {
        self.values().quick_first_retry
            && matches!(kind, Kind::Network | Kind::Timeout)
            && self.has_preset_backoff(kind)
    }

    pub(crate) fn action(&self, failure: &Failure) -> Action {
        self.settings().on.get(&failure.kind).and_then(|own| own.action).unwrap_or(failure.action)
    }

    /// Whether the user has said nothing of what follows a failure of this kind.
    pub(crate) fn leaves_to_preset(&self, kind: Kind) -> bool {
        self.settings().fall_back_on.is_none() && self.settings().on.get(&kind).is_none_or(|own| own.action.is_none())
    }

    pub(crate) fn falls_back(&self, failure: &Failure) -> bool {
        match &self.settings().fall_back_on {
            Some(kinds) => kinds.contains(&failure.kind),
            None => failure.action != Action::Stop,
        }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::tool()
    }
}
