//! The agents: how many, when they start, and what their calls are like.

use std::f64::consts::TAU;
use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use serde::Serialize;
use undaunted::policy::Span;

use super::format::{percent, seconds};
use super::score;

/// A client counts characters, not tokens, so its estimate is off by a factor in this range.
const ESTIMATE_ERROR: (f64, f64) = (0.7, 1.1);

/// Runs that each make their calls one after another, and die with the first that fails.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub(super) struct Workload {
    pub(super) agents: u32,
    pub(super) steps: u32,
    /// Runs start evenly at random within this time.
    #[serde(rename = "ramp_s", serialize_with = "seconds")]
    pub(super) ramp: Duration,
    /// The median of a call's lognormal length.
    #[serde(rename = "latency_s", serialize_with = "seconds")]
    pub(super) latency: Duration,
    /// The standard deviation of that length's logarithm.
    pub(super) spread: f64,
    /// The share of calls that take `slow_factor` times as long, at every attempt.
    pub(super) slow_share: f64,
    pub(super) slow_factor: f64,
    pub(super) stream: bool,
    pub(super) tokens: Option<Sizes>,
}

/// The sizes of requests in tokens, spread evenly on a logarithmic scale.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub(super) struct Sizes {
    pub(super) least: u64,
    pub(super) most: u64,
}

/// One run's start and its calls, which are the same under every strategy.
pub(super) struct Script {
    pub(super) start: Duration,
    steps_left: u32,
    rng: Rng,
}

/// One call.
#[derive(Debug, Clone, Copy)]
pub(super) struct Request {
    /// How long a healthy target takes to answer it.
    pub(super) latency: Duration,
    pub(super) stream: bool,
    pub(super) size: Option<Size>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Size {
    pub(super) tokens: u64,
    /// What the client takes `tokens` to be.
    pub(super) estimate: u64,
    /// The share of requests that are smaller.
    pub(super) rank: f64,
}

impl Workload {
    pub(super) fn standard() -> Self {
        Self {
            agents: 200,
            steps: 20,
            ramp: Duration::from_secs(120),
            latency: Duration::from_secs_f64(0.6_f64.exp()),
            spread: 0.4,
            slow_share: 0.0,
            slow_factor: 30.0,
            stream: false,
            tokens: None,
        }
    }

    pub(super) fn scripts(self, seed: u64) -> impl Iterator<Item = Script> {
        let mut rng = Rng::with_seed(seed);
        (0..self.agents).map(move |_| Script {
            start: self.ramp.mul_f64(rng.f64()),
            steps_left: self.steps,
            rng: rng.fork(),
        })
    }

    /// The run's next call, if it has one left.
    pub(super) fn next_call(&self, script: &mut Script) -> Option<Request> {
        script.steps_left = script.steps_left.checked_sub(1)?;
        let rng = &mut script.rng;
        // The Box-Muller transform.
        let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
        let slowness = if self.slow_share > 0.0 && rng.f64() < self.slow_share { self.slow_factor } else { 1.0 };
        let latency = self.latency.mul_f64((self.spread * normal).exp() * slowness);
        Some(Request { latency, stream: self.stream, size: self.tokens.map(|sizes| sizes.draw(rng)) })
    }

    pub(super) fn fault_free_run_time(&self, seed: u64) -> f64 {
        let length = |mut script| {
            let calls = std::iter::from_fn(|| self.next_call(&mut script));
            calls.map(|call| call.latency.as_secs_f64()).sum()
        };
        score::mean(self.scripts(seed).map(length)).unwrap_or_default()
    }

    /// The mean length of a call, in seconds.
    pub(super) fn mean_latency(&self) -> f64 {
        let slowness = 1.0 + self.slow_share * (self.slow_factor - 1.0);
        self.latency.as_secs_f64() * (self.spread.powi(2) / 2.0).exp() * slowness
    }
}

impl Sizes {
    pub(super) const USUAL: Self = Self { least: 1_000, most: 100_000 };

    pub(super) fn mean(self) -> f64 {
        let (least, most) = (self.least as f64, self.most as f64);
        if self.least == self.most { least } else { (most - least) / (most / least).ln() }
    }

    fn draw(self, rng: &mut Rng) -> Size {
        let rank = rng.f64();
        let tokens = self.least as f64 * (self.most as f64 / self.least as f64).powf(rank);
        let error = ESTIMATE_ERROR.0 + (ESTIMATE_ERROR.1 - ESTIMATE_ERROR.0) * rng.f64();
        Size { tokens: tokens.round() as u64, estimate: (tokens * error).ceil() as u64, rank }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { agents, steps, ramp, latency, .. } = *self;
        let plural = |count| if count == 1 { "" } else { "s" };
        let call = if self.stream { "streamed call" } else { "call" };
        write!(f, "{agents} run{} of {steps} {call}{} ", plural(agents), plural(steps))?;
        write!(f, "of about {}", Span::rounded(latency))?;
        if self.spread != Self::standard().spread {
            write!(f, " (spread {})", self.spread)?;
        }
        if let Some(Sizes { least, most }) = self.tokens {
            write!(f, " and {least} to {most} tokens")?;
        }
        write!(f, ", starting within {}", Span(ramp))?;
        if self.slow_share > 0.0 {
            write!(f, "; {} of calls take {} times as long", percent(self.slow_share), self.slow_factor)?;
        }
        Ok(())
    }
}
