//! Looks for scenarios in which a baseline beats Undaunted, among many drawn at random.

use std::fmt;

use fastrand::Rng;
use serde::Serialize;

use super::client::Strategy;
use super::experiment::{Comparison, Experiment, Row};
use super::flags::ScenarioArgs;
use super::format::{name, percent_of_runs, time};
use super::mix;
use super::scenario::Scenario;
use super::score::Score;
use super::spelling::spell;
use super::world::Endless;

/// A baseline that finishes as many runs wins if they take less than this share of the time.
const MUCH_FASTER: f64 = 0.8;
/// A small mix is played with several seeds, up to `MOST_SEEDS`, to make this many calls. Otherwise luck would win.
const ENOUGH_CALLS: u64 = 400;
const MOST_SEEDS: u64 = 10;

#[derive(Serialize)]
pub(crate) struct Sweep {
    mixes: u32,
    losses: Vec<Loss>,
}

/// A mix in which a baseline did better.
#[derive(Serialize)]
struct Loss {
    /// What to give `undaunted simulate` to play it again.
    arguments: String,
    /// The baseline that finished the most runs, and of several the fastest.
    winner: Strategy,
    #[serde(flatten)]
    comparison: Comparison,
}

impl Sweep {
    /// The flags are laid over every mix, and the route has this many fallbacks.
    pub(crate) fn run(
        experiment: &Experiment,
        flags: &ScenarioArgs,
        fallbacks: usize,
        seed: u32,
        mixes: u32,
    ) -> Result<Self, Endless> {
        let (mut rng, mut losses) = (Rng::with_seed(seed.into()), Vec::new());
        for number in 1..=mixes {
            let rng = &mut rng.fork();
            let workload = flags.workload_over(mix::workload(rng));
            let (fault, drawn_fallbacks) = (mix::fault(rng, &workload), mix::fallbacks(rng));
            let drawn = Scenario { name: format!("mix {number}"), workload, fault, fallbacks: drawn_fallbacks };
            let scenario = flags.over(drawn, fallbacks);

            let calls = u64::from(workload.agents) * u64::from(workload.steps);
            let (first, seeds) = (rng.u64(..1_000_000), ENOUGH_CALLS.div_ceil(calls).min(MOST_SEEDS));
            let comparison = experiment.run(scenario, first..first + seeds)?;
            if let Some(winner) = winner(&comparison.results) {
                let arguments = format!("{} --seed {first} --seeds {seeds}", spell(&comparison.scenario));
                losses.push(Loss { arguments, winner, comparison });
            }
        }
        Ok(Self { mixes, losses })
    }
}

fn winner(results: &[Row]) -> Option<Strategy> {
    let ours = &results.iter().find(|row| row.strategy == Strategy::Undaunted)?.score;
    let run_time = |score: &Score| score.run_time_s.unwrap_or(f64::INFINITY);
    let wins = |Row { score, .. }: &&Row| {
        score.finished > ours.finished
            || score.finished == ours.finished && run_time(score) < MUCH_FASTER * run_time(ours)
    };
    let best = results.iter().filter(wins).max_by(|Row { score: a, .. }, Row { score: b, .. }| {
        a.finished.total_cmp(&b.finished).then(run_time(b).total_cmp(&run_time(a)))
    });
    best.map(|row| row.strategy)
}

impl fmt::Display for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Loss { arguments, winner, comparison } in &self.losses {
            writeln!(f, "{}\n  undaunted simulate {arguments}", comparison.scenario)?;
            let shown = comparison.results.iter().filter(|row| [*winner, Strategy::Undaunted].contains(&row.strategy));
            for Row { strategy, score, .. } in shown {
                let (finished, run_time) = (percent_of_runs(score.finished), time(score.run_time_s));
                writeln!(f, "  {:10} {finished:>6} of runs finished, in {run_time}", name(strategy))?;
            }
            writeln!(f)?;
        }
        let (losses, mixes) = (self.losses.len(), self.mixes);
        write!(f, "In {losses} of {mixes} mixes ({:.1}%), ", 100.0 * losses as f64 / f64::from(mixes))?;
        write!(f, "a baseline finished more runs, or as many in under {MUCH_FASTER} of the time.")
    }
}
