//! Agent runs against a failing provider, on virtual time.
//!
//! Undaunted's rows come from the same [`Recovery`](undaunted::recovery::Recovery) and gate that serve real
//! calls. Only the clock and the provider are made up.

pub(crate) mod chart;
mod client;
mod flags;
mod provider;
mod scenario;
mod score;
mod table;
mod timeline;
mod timers;
mod workload;
mod world;

use std::ops::Range;

use serde::Serialize;
use undaunted::Policy;

pub(crate) use client::Strategy;
use client::{Baseline, Undaunted};
pub(crate) use flags::ScenarioArgs;
use scenario::{Error, Fault, Scenario};
use score::{Score, Tally};
use timeline::Timeline;
use world::{Endless, World};

/// What to compare.
pub(crate) struct Experiment {
    pub(crate) strategies: Vec<Strategy>,
    /// The policy of [`Strategy::Undaunted`].
    pub(crate) policy: Policy,
    /// Never empty.
    pub(crate) seeds: Range<u64>,
}

/// How each strategy did in one scenario.
#[derive(Serialize)]
pub(crate) struct Comparison {
    #[serde(flatten)]
    scenario: Scenario,
    /// The mean length of the same runs when nothing fails.
    fault_free_run_time_s: f64,
    results: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    strategy: Strategy,
    #[serde(flatten)]
    score: Score,
    /// Of the first seed.
    #[serde(skip)]
    timeline: Timeline,
}

impl Experiment {
    pub(crate) fn run(&self, scenario: Scenario) -> Result<Comparison, Endless> {
        let results =
            self.strategies.iter().map(|strategy| self.row(&scenario, *strategy)).collect::<Result<_, _>>()?;
        let fault_free = self.seeds.clone().map(|seed| scenario.workload.fault_free_run_time(seed));
        let fault_free_run_time_s = score::mean(fault_free).unwrap_or_default();
        Ok(Comparison { scenario, fault_free_run_time_s, results })
    }

    fn row(&self, scenario: &Scenario, strategy: Strategy) -> Result<Row, Endless> {
        let play = |seed| match strategy.baseline() {
            Some(rules) => World::new(scenario, Baseline::new(rules, scenario.targets()), seed).play(),
            None => World::new(scenario, Undaunted::new(&self.policy, scenario.targets()), seed).play(),
        };
        let mut tallies = self.seeds.clone().map(play).collect::<Result<Vec<Tally>, _>>()?;
        let score = Score::over(&tallies, scenario.workload.agents);
        Ok(Row { strategy, score, timeline: tallies.swap_remove(0).timeline })
    }
}

/// Durations are seconds in JSON.
fn seconds<S: serde::Serializer>(
    duration: &(impl Into<Option<std::time::Duration>> + Copy),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    (*duration).into().map(|duration| duration.as_secs_f64()).serialize(serializer)
}
