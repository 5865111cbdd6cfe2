//! What the gate tells of its sends and refusals, and asks in return.

use std::time::{Duration, Instant};

use super::episode::{Change, Episode};
use super::headers::Headers;
use super::pause::Pause;
use super::sends::Sent;
use crate::rate_limits::RateLimits;

/// A send this soon after it was due had probably been waiting for that.
const PROMPT: Duration = Duration::from_millis(100);
/// A caller on its own is left to its backoff until it has been refused so many times in a row.
const LONE_RUN: u32 = 10;

#[derive(Debug, Default)]
pub(in crate::gate) struct Limiter {
    /// `None` while the target refuses nothing, so that a healthy gate has nothing to count.
    episode: Option<Box<Episode>>,
    headers: Headers,
}

/// An attempt that the target turned away, perhaps because of load.
pub(in crate::gate) struct Refusal {
    pub(in crate::gate) sent: Sent,
    /// The number of the gate's next send.
    pub(in crate::gate) next: u64,
    /// Only a rate limit can pause the gate. A run of other refusals opens it.
    pub(in crate::gate) is_rate_limit: bool,
    pub(in crate::gate) hint: Option<Duration>,
    /// The attempts running, this one included, and the callers waiting.
    pub(in crate::gate) crowd: usize,
}

impl Limiter {
    /// Whether it need not even be told of a send.
    #[inline]
    pub(in crate::gate) fn is_idle(&self) -> bool {
        self.episode.is_none()
    }

    /// Acts on what is known by now, with so many callers `waiting` here and `elsewhere` in a fleet.
    pub(in crate::gate) fn catch_up(&mut self, now: Instant, waiting: usize, elsewhere: usize) -> Option<Change> {
        if self.episode.take_if(|episode| waiting == 0 && episode.is_over(now)).is_some() {
            self.headers.relax();
        }
        self.episode.as_mut()?.settle(now, waiting, elsewhere)
    }

    pub(in crate::gate) fn paused_until(&self, now: Instant) -> Option<Instant> {
        self.episode.as_ref()?.pause.until(now)
    }

    /// During a pause, when waiting would be worth while. A caller that cannot wait so long need not wait at all.
    pub(in crate::gate) fn asked_until(&self, now: Instant) -> Option<Instant> {
        self.episode.as_ref()?.pause.asked_until(now)
    }

    /// When a request of this size may go. A caller on its own is not paced, though it keeps to the headers.
    pub(in crate::gate) fn due(&self, estimate: u64, is_alone: bool) -> Option<Instant> {
        let episode = self.episode.as_ref()?;
        let tokens = episode.costs.tokens(estimate);
        let paced = episode.control.pace.as_ref().filter(|_| !is_alone).map(|pace| pace.due(tokens));
        paced.max(self.headers.due(episode.next.saturating_sub(1), episode.tokens_so_far, tokens))
    }

    /// The most attempts that may run at once, if the target limits that.
    pub(in crate::gate) fn slots(&self) -> Option<u32> {
        self.episode.as_ref()?.slots.most()
    }

    /// How long the target has been refusing everything.
    pub(in crate::gate) fn refusing_for(&self, now: Instant) -> Duration {
        self.episode.as_ref().map_or(Duration::ZERO, |episode| episode.runs.age(now))
    }

    /// The typical requests that may go each second, if they are limited.
    pub(in crate::gate) fn rate(&self, now: Instant) -> Option<f64> {
        let episode = self.episode.as_ref().filter(|episode| !episode.is_over(now))?;
        let paced = episode.control.pace.as_ref().map(|pace| pace.rate());
        paced.into_iter().chain(self.headers.rate(episode.costs.typical())).reduce(f64::min)
    }

    /// Returns [`Sent::tokens_so_far`].
    pub(in crate::gate) fn on_send(&mut self, now: Instant, estimate: u64, in_flight: u32) -> u64 {
        let was_held = self.due(estimate, false).is_some_and(|due| now.saturating_duration_since(due) < PROMPT);
        let Some(episode) = &mut self.episode else { return 0 };
        let tokens = episode.costs.tokens(estimate);
        episode.costs.on_send(estimate);
        episode.sends.on_send(now, tokens, Some(in_flight));
        if let Some(pace) = &mut episode.control.pace {
            pace.on_send(now, tokens);
        }
        if was_held || episode.slots.most() == Some(in_flight + 1) {
            episode.troubled_at = now;
        }
        (episode.next, episode.tokens_so_far) = (episode.next + 1, episode.tokens_so_far.saturating_add(tokens as u64));
        episode.tokens_so_far
    }

    pub(in crate::gate) fn on_headers(&mut self, sent: Sent, limits: &RateLimits) {
        self.headers.on_headers(sent, limits);
    }

    pub(in crate::gate) fn on_usage(&mut self, estimate: u64, used: u64) {
        let Some(episode) = &mut self.episode else { return };
        let extra = episode.costs.on_usage(estimate, used);
        if let Some(pace) = &mut episode.control.pace {
            pace.correct(extra);
        }
    }

    /// Returns how long everyone should pause, if the evidence says that they should.
    pub(in crate::gate) fn on_refusal(&mut self, now: Instant, refusal: &Refusal) -> Option<Duration> {
        let Refusal { sent, next, is_rate_limit, hint, crowd } = *refusal;
        let episode = self.episode.get_or_insert_with(|| Box::new(Episode::recalling(now, next, crowd, sent)));
        episode.troubled_at = now;
        let spent_for = self.headers.on_refusal(now, sent, episode.costs.tokens(sent.estimate));
        if spent_for.is_some() && self.headers.are_enough() {
            episode.control = Default::default();
        }
        let took = now.saturating_duration_since(sent.at);
        let run = episode.sends.on_refusal(sent.number, took, episode.runs.length()).unwrap_or(1);
        if !is_rate_limit {
            return None;
        }
        let agreed = episode.pause.on_hint(sent.at, hint);
        let unasked = (crowd > 1 || run > LONE_RUN).then(|| Pause::unasked(episode.runs.age(now)));
        hint.min(spent_for).or(agreed.max(unasked).filter(|_| episode.runs.is_telling(run, crowd)))
    }

    /// Whether a call that has been refused so many times is being starved by smaller ones.
    pub(in crate::gate) fn is_starving(&self, estimate: u64, refusals: u32, crowd: usize) -> bool {
        self.episode
            .as_ref()
            .is_some_and(|episode| episode.costs.is_large(estimate) && episode.runs.is_telling(refusals, crowd))
    }

    /// Returns by how much the pause grew.
    pub(in crate::gate) fn pause(&mut self, now: Instant, length: Duration, next_number: u64) -> Duration {
        let episode = self.episode.get_or_insert_with(|| Box::new(Episode::new(now, next_number)));
        episode.troubled_at = now;
        episode.control.on_stop();
        episode.pause.extend(now, length)
    }

    pub(in crate::gate) fn end_pause(&mut self) {
        if let Some(episode) = &mut self.episode {
            episode.pause = Pause::default();
        }
    }

    /// The gate has opened.
    pub(in crate::gate) fn on_open(&mut self) {
        if let Some(episode) = &mut self.episode {
            episode.control.on_stop();
        }
    }

    /// Another process has begun a trial. Refusals ease only if all send less together.
    pub(in crate::gate) fn join_trial(&mut self, now: Instant) {
        if let Some(episode) = &mut self.episode {
            episode.control.try_pacing(now, episode.costs.unit());
        }
    }

    /// How unlikely it is that chance made the run of refusals that ends with the latest outcome, in nats.
    pub(in crate::gate) fn surprise(&self) -> f64 {
        self.episode
            .as_ref()
            .map_or(0.0, |episode| -episode.runs.chance(episode.sends.latest_run(episode.runs.length())).max(1e-9).ln())
    }
}
