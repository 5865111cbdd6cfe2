//! `undaunted simulate`.

use std::path::PathBuf;

use clap::{ValueEnum, value_parser};
use miette::{IntoDiagnostic, WrapErr, miette};
use serde_json::{Value, json};

use crate::config::{Config, ConfigArgs, Route};
use crate::simulate::{Experiment, ScenarioArgs, Strategy, Sweep, chart};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The strategies to compare [default: all]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    strategy: Vec<Strategy>,
    /// The route whose policy and fallbacks to try
    #[arg(long, value_name = "NAME", default_value = "openai")]
    route: String,
    /// The seed of the first simulation; each further one uses the next number
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    /// How many seeds to average over
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..=10_000))]
    seeds: u32,
    /// Simulate this many random mixes of workload and fault, and list those in which another strategy wins
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    #[arg(conflicts_with_all = ["scenario", "seeds", "svg"])]
    sweep: Option<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also draw load and finished runs over time, for the first seed
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    scenarios: ScenarioArgs,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let config = self.config.load_without_keys()?;
        let route = self.route(&config)?;
        let chosen = |strategy: &&Strategy| match self.sweep {
            // A sweep compares the baselines with Undaunted, so it cannot do without that.
            Some(_) if **strategy == Strategy::Undaunted => true,
            _ => self.strategy.is_empty() || self.strategy.contains(strategy),
        };
        let experiment = Experiment {
            strategies: Strategy::value_variants().iter().filter(chosen).copied().collect(),
            policy: route.policy.clone(),
        };
        match self.sweep {
            Some(mixes) => self.sweep(&config, route, &experiment, mixes)?,
            None => self.compare(&config, route, &experiment)?,
        }
        Ok(0)
    }

    fn compare(&self, config: &Config, route: &Route, experiment: &Experiment) -> miette::Result<()> {
        let seeds = u64::from(self.seed)..u64::from(self.seed) + u64::from(self.seeds);
        let scenarios = self.scenarios.scenarios(route.targets.len() - 1);
        let comparisons: Vec<_> =
            scenarios.map(|scenario| experiment.run(scenario, seeds.clone())).collect::<Result<_, _>>()?;

        super::print(&if self.json {
            self.json(route, [("seeds", json!(self.seeds)), ("scenarios", json!(comparisons))])
        } else {
            let heading = match self.seeds {
                1 => format!("{}; seed {}.", self.heading(config), self.seed),
                count => format!("{}; means over {count} seeds from {}.", self.heading(config), self.seed),
            };
            comparisons.iter().fold(heading, |text, comparison| format!("{text}\n\n{comparison}"))
        })?;
        if let Some(path) = &self.svg {
            let svg = chart::draw(&comparisons, seeds.start).into_diagnostic()?;
            std::fs::write(path, svg).into_diagnostic().wrap_err(format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    fn sweep(&self, config: &Config, route: &Route, experiment: &Experiment, mixes: u32) -> miette::Result<()> {
        if experiment.strategies.len() < 2 {
            return Err(miette!("a sweep needs a baseline to compare with: name one in --strategy, or leave that out"));
        }
        let sweep = Sweep::run(experiment, &self.scenarios, route.targets.len() - 1, self.seed, mixes)?;
        super::print(&if self.json {
            self.json(route, [("sweep", json!(sweep))])
        } else {
            format!("{}; mixes drawn from seed {}.\n\n{sweep}", self.heading(config), self.seed)
        })?;
        Ok(())
    }

    fn route<'a>(&self, config: &'a Config) -> miette::Result<&'a Route> {
        config.routes.iter().find(|route| route.name == self.route).ok_or_else(|| {
            let names: Vec<_> = config.routes.iter().map(|route| &*route.name).collect();
            miette!("there is no route `{}`; choose from {}", self.route, names.join(", "))
        })
    }

    fn json<const N: usize>(&self, route: &Route, results: [(&str, Value); N]) -> String {
        let mut document = json!({ "route": route.name, "policy": route.policy.effective(), "seed": self.seed });
        for (name, value) in results {
            document[name] = value;
        }
        format!("{document:#}")
    }

    fn heading(&self, config: &Config) -> String {
        let file = config.path.as_ref().map(|path| format!(" in {}", path.display())).unwrap_or_default();
        format!("Simulated with the policy of route {}{file}", self.route)
    }
}
