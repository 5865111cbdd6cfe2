//! Plays one scenario under several strategies and seeds.

use std::ops::Range;

use serde::Serialize;
use undaunted::Policy;

use super::client::{Baseline, Strategy, Undaunted};
use super::scenario::Scenario;
use super::score::{self, Score, Tally};
use super::timeline::Timeline;
use super::world::{Endless, World};

/// What to compare.
pub(crate) struct Experiment {
    pub(crate) strategies: Vec<Strategy>,
    /// The policy of [`Strategy::Undaunted`].
    pub(crate) policy: Policy,
}

/// How each strategy did in one scenario.
#[derive(Serialize)]
pub(crate) struct Comparison {
    #[serde(flatten)]
    pub(super) scenario: Scenario,
    /// The mean length of the same runs when nothing fails.
    pub(super) fault_free_run_time_s: f64,
    pub(super) results: Vec<Row>,
}

#[derive(Serialize)]
pub(super) struct Row {
    pub(super) strategy: Strategy,
    #[serde(flatten)]
    pub(super) score: Score,
    /// Of the first seed.
    #[serde(skip)]
    pub(super) timeline: Timeline,
}

impl Experiment {
    /// `seeds` is never empty.
    pub(crate) fn run(&self, scenario: Scenario, seeds: Range<u64>) -> Result<Comparison, Endless> {
        let rows = self.strategies.iter().map(|strategy| self.row(&scenario, *strategy, seeds.clone()));
        let results = rows.collect::<Result<_, _>>()?;
        let fault_free = seeds.map(|seed| scenario.workload.fault_free_run_time(seed));
        let fault_free_run_time_s = score::mean(fault_free).unwrap_or_default();
        Ok(Comparison { scenario, fault_free_run_time_s, results })
    }

    fn row(&self, scenario: &Scenario, strategy: Strategy, seeds: Range<u64>) -> Result<Row, Endless> {
        let play = |seed| match strategy.baseline() {
            Some(rules) => World::new(scenario, Baseline::new(rules, scenario.targets()), seed).play(),
            None => World::new(scenario, Undaunted::new(&self.policy, scenario), seed).play(),
        };
        let mut tallies = seeds.map(play).collect::<Result<Vec<Tally>, _>>()?;
        let score = Score::over(&tallies, scenario.workload.agents);
        Ok(Row { strategy, score, timeline: tallies.swap_remove(0).timeline })
    }
}
