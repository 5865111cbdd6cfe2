//! `undaunted simulate`.

use std::path::PathBuf;

use clap::{ValueEnum, value_parser};
use miette::{IntoDiagnostic, WrapErr, miette};

use crate::config::{Config, ConfigArgs, Route};
use crate::simulate::{Comparison, Experiment, ScenarioArgs, Strategy, chart};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The strategies to compare [default: all]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    strategy: Vec<Strategy>,
    /// The route whose policy and fallbacks to try
    #[arg(long, value_name = "NAME", default_value = "openai")]
    route: String,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    /// How many seeds to average over
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..=10_000))]
    seeds: u32,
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
        let seed = u64::from(self.seed);
        let chosen = |strategy: &&Strategy| self.strategy.is_empty() || self.strategy.contains(strategy);
        let experiment = Experiment {
            strategies: Strategy::value_variants().iter().filter(chosen).copied().collect(),
            policy: route.policy.clone(),
            seeds: seed..seed + u64::from(self.seeds),
        };
        let scenarios = self.scenarios.scenarios(route.targets.len() - 1);
        let comparisons = scenarios.map(|scenario| experiment.run(scenario)).collect::<Result<Vec<_>, _>>()?;

        let text = if self.json { self.json(route, &comparisons) } else { self.text(&config, &comparisons) };
        super::print(&text)?;
        if let Some(path) = &self.svg {
            let svg = chart::draw(&comparisons, seed).into_diagnostic()?;
            std::fs::write(path, svg).into_diagnostic().wrap_err(format!("cannot write {}", path.display()))?;
        }
        Ok(0)
    }

    fn route<'a>(&self, config: &'a Config) -> miette::Result<&'a Route> {
        config.routes.iter().find(|route| route.name == self.route).ok_or_else(|| {
            let names: Vec<_> = config.routes.iter().map(|route| &*route.name).collect();
            miette!("there is no route `{}`; choose from {}", self.route, names.join(", "))
        })
    }

    fn json(&self, route: &Route, comparisons: &[Comparison]) -> String {
        let document = serde_json::json!({
            "route": route.name,
            "policy": route.policy.effective(),
            "seed": self.seed,
            "seeds": self.seeds,
            "scenarios": comparisons,
        });
        format!("{document:#}")
    }

    fn text(&self, config: &Config, comparisons: &[Comparison]) -> String {
        let file = config.path.as_ref().map(|path| format!(" in {}", path.display())).unwrap_or_default();
        let seeds = match self.seeds {
            1 => format!("seed {}", self.seed),
            count => format!("means over {count} seeds from {}", self.seed),
        };
        let heading = format!("Simulated with the policy of route {}{file}; {seeds}.", self.route);
        comparisons.iter().fold(heading, |text, comparison| format!("{text}\n\n{comparison}"))
    }
}
