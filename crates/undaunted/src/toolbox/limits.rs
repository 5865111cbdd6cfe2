//! Ends a run that has gone on too long, cost too much, or is going in circles.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::call::ToolResult;
use crate::{Report, Usage};

/// How many different failing calls are remembered.
const MAX_FAILING: usize = 32;

/// The most that a run may use. By default only repeats are limited.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    max_steps: Option<u64>,
    max_tokens: Option<u64>,
    max_cost: Option<f64>,
    #[serde(rename = "max_time_ms", with = "crate::millis::optional")]
    max_time: Option<Duration>,
    max_repeats: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_steps: None, max_tokens: None, max_cost: None, max_time: None, max_repeats: 3 }
    }
}

impl Limits {
    /// Limits the steps, each of which is a model call and the tool calls that it asks for.
    #[must_use]
    pub fn max_steps(self, steps: u64) -> Self {
        Self { max_steps: Some(steps), ..self }
    }

    /// Limits the tokens, input and output together.
    #[must_use]
    pub fn max_tokens(self, tokens: u64) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// Limits the cost, which only targets with [prices](crate::Target::with_prices) add to.
    #[must_use]
    pub fn max_cost(self, cost: f64) -> Self {
        Self { max_cost: Some(cost), ..self }
    }

    /// Limits the time. The time between saving a run and resuming it does not count.
    #[must_use]
    pub fn max_time(self, time: Duration) -> Self {
        Self { max_time: Some(time), ..self }
    }

    /// Limits how often one tool may fail on the same arguments: 3 by default. A step in which no
    /// call fails starts the count again.
    #[must_use]
    pub fn max_repeats(self, max_repeats: u32) -> Self {
        Self { max_repeats, ..self }
    }
}

/// The limit that ended a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LimitReached {
    /// See [`Limits::max_steps`].
    #[error("the run reached `max_steps`")]
    MaxSteps,
    /// See [`Limits::max_tokens`].
    #[error("the run reached `max_tokens`")]
    MaxTokens,
    /// See [`Limits::max_cost`].
    #[error("the run reached `max_cost`")]
    MaxCost,
    /// See [`Limits::max_time`].
    #[error("the run reached `max_time`")]
    MaxTime,
    /// See [`Limits::max_repeats`].
    #[error("the run reached `max_repeats`: the model keeps making the same failing call")]
    MaxRepeats,
}

/// What a run has used so far. Save it between steps, and it resumes where it was.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The steps begun.
    pub steps: u64,
    /// The tokens used.
    pub usage: Usage,
    /// What they cost.
    pub cost: f64,
    /// The time spent, up to the latest call that was recorded.
    #[serde(rename = "elapsed_ms", with = "crate::millis")]
    pub elapsed: Duration,
    failing: Vec<Failing>,
    step_had_failure: bool,
    #[serde(skip)]
    clock: Option<Instant>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Failing {
    tool: String,
    arguments_hash: String,
    times: u32,
}

impl Run {
    /// Counts another step, unless a limit has been reached. A step under way is never cut short, so
    /// tokens, cost and time can pass their limits by one step's worth.
    pub fn begin_step(&mut self, limits: &Limits) -> Result<(), LimitReached> {
        self.tick();
        if !self.step_had_failure {
            self.failing.clear();
        }
        let reached = [
            (LimitReached::MaxRepeats, self.failing.iter().any(|call| call.times >= limits.max_repeats)),
            (LimitReached::MaxSteps, limits.max_steps.is_some_and(|max| self.steps >= max)),
            (LimitReached::MaxTokens, limits.max_tokens.is_some_and(|max| self.usage.total() >= max)),
            (LimitReached::MaxCost, limits.max_cost.is_some_and(|max| self.cost >= max)),
            (LimitReached::MaxTime, limits.max_time.is_some_and(|max| self.elapsed >= max)),
        ];
        if let Some((limit, _)) = reached.into_iter().find(|&(_, is_reached)| is_reached) {
            return Err(limit);
        }
        self.steps += 1;
        self.step_had_failure = false;
        Ok(())
    }

    /// Adds the tokens and cost of a model call, whether or not it succeeded.
    pub fn record_model(&mut self, report: &Report) {
        self.tick();
        self.usage += report.usage.unwrap_or_default();
        self.cost += report.cost.unwrap_or(0.0);
    }

    /// Notes how a tool call went.
    pub fn record_tool(&mut self, result: &ToolResult) {
        self.tick();
        if !result.is_error() {
            return;
        }
        self.step_had_failure = true;
        let is_same = |call: &Failing| call.tool == result.tool && call.arguments_hash == result.arguments_hash;
        let earlier = self.failing.iter().position(is_same).map_or(0, |index| self.failing.remove(index).times);
        let (tool, arguments_hash) = (result.tool.clone(), result.arguments_hash.clone());
        self.failing.insert(0, Failing { tool, arguments_hash, times: earlier.saturating_add(1) });
        self.failing.truncate(MAX_FAILING);
    }

    fn tick(&mut self) {
        let now = Instant::now();
        self.elapsed += self.clock.replace(now).map_or(Duration::ZERO, |last| now - last);
    }
}
