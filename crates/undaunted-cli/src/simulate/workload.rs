//! The agents: how many, when they start, and how long their calls take.

use std::f64::consts::TAU;
use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use serde::Serialize;
use undaunted::policy::Span;

use super::{score, seconds};

/// Runs that each make their calls one after another, and die with the first that fails.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Workload {
    pub(crate) agents: u32,
    pub(crate) steps: u32,
    /// Runs start evenly at random within this time.
    #[serde(rename = "ramp_s", serialize_with = "seconds")]
    pub(crate) ramp: Duration,
    /// The median of a call's lognormal length.
    #[serde(rename = "latency_s", serialize_with = "seconds")]
    pub(crate) latency: Duration,
    /// The standard deviation of that length's logarithm.
    pub(crate) spread: f64,
}

/// One run's start and the lengths of its calls, which are the same under every strategy.
pub(super) struct Script {
    pub(super) start: Duration,
    steps_left: u32,
    rng: Rng,
}

impl Workload {
    pub(super) fn standard() -> Self {
        let latency = Duration::from_secs_f64(0.6_f64.exp());
        Self { agents: 200, steps: 20, ramp: Duration::from_secs(120), latency, spread: 0.4 }
    }

    pub(super) fn scripts(self, seed: u64) -> impl Iterator<Item = Script> {
        let mut rng = Rng::with_seed(seed);
        (0..self.agents).map(move |_| Script {
            start: self.ramp.mul_f64(rng.f64()),
            steps_left: self.steps,
            rng: rng.fork(),
        })
    }

    /// The length of the run's next call, if it has one left.
    pub(super) fn next_call(&self, script: &mut Script) -> Option<Duration> {
        script.steps_left = script.steps_left.checked_sub(1)?;
        // The Box-Muller transform.
        let normal = (-2.0 * (1.0 - script.rng.f64()).ln()).sqrt() * (TAU * script.rng.f64()).cos();
        Some(self.latency.mul_f64((self.spread * normal).exp()))
    }

    pub(super) fn fault_free_run_time(&self, seed: u64) -> f64 {
        let length = |mut script| std::iter::from_fn(|| self.next_call(&mut script)).sum::<Duration>().as_secs_f64();
        score::mean(self.scripts(seed).map(length)).unwrap_or_default()
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { agents, steps, ramp, latency, .. } = *self;
        let plural = |count| if count == 1 { "" } else { "s" };
        write!(f, "{agents} run{} of {steps} call{} ", plural(agents), plural(steps))?;
        write!(f, "of about {}, starting within {}", Span::rounded(latency), Span(ramp))
    }
}
