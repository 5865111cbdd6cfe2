//! The flags that change a scenario.

use std::ops::RangeInclusive;
use std::time::Duration;

use clap::{ValueEnum, value_parser};
use undaunted::policy::{Limit, Span};

use super::scenario::{Error, Fault, Preset, Scenario};
use super::workload::Workload;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug, clap::Args)]
pub(crate) struct ScenarioArgs {
    /// The scenarios to run [default: all; with a fault flag, outage; with --limit or --burst, rate-limit]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    scenario: Vec<Preset>,
    #[command(flatten)]
    workload: WorkloadArgs,
    #[command(flatten)]
    fault: FaultArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Workload (over the scenario's)")]
struct WorkloadArgs {
    /// How many runs [usually 200]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    agents: Option<u32>,
    /// Calls in each run [usually 20]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    steps: Option<u32>,
    /// Runs start at random within this time [usually 2m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    ramp: Option<Duration>,
    /// The median length of a call [usually 1.82s]
    #[arg(long, value_name = "DURATION", value_parser = latency)]
    latency: Option<Duration>,
    /// The sigma of a call's lognormal length; 0 makes all alike [usually 0.4]
    #[arg(long, value_name = "X", value_parser = number(0.0..=2.0))]
    spread: Option<f64>,
}

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Fault (over the scenario's)")]
struct FaultArgs {
    /// What a request gets when the fault strikes it
    #[arg(long, value_name = "ERROR")]
    fault: Option<Error>,
    /// The share of requests struck at random, from 0 to 1
    #[arg(long, value_name = "X", value_parser = number(0.0..=1.0))]
    share: Option<f64>,
    /// Also strike requests past this many a second
    #[arg(long, value_name = "X", value_parser = number(1e-3..=1e9))]
    limit: Option<f64>,
    /// How many requests the limit lets through at once [usually 10]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    burst: Option<u32>,
    /// When the fault begins
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    fault_start: Option<Duration>,
    /// How long it lasts, or none for no end
    #[arg(long, value_name = "DURATION", value_parser = limit)]
    fault_length: Option<Limit>,
    /// The wait that each error asks for, or none
    #[arg(long, value_name = "DURATION", value_parser = limit)]
    retry_after: Option<Limit>,
}

impl ScenarioArgs {
    /// The chosen scenarios, each with at least this many fallbacks.
    pub(crate) fn scenarios(&self, fallbacks: usize) -> impl Iterator<Item = Scenario> {
        let presets = match &self.fault {
            _ if !self.scenario.is_empty() => &self.scenario,
            fault if fault.limit.is_some() || fault.burst.is_some() => &[Preset::RateLimit][..],
            fault if *fault != FaultArgs::default() => &[Preset::Outage],
            _ => Preset::value_variants(),
        };
        presets.iter().map(|preset| preset.scenario()).map(move |usual| Scenario {
            name: usual.name,
            workload: self.workload.over(usual.workload),
            fault: self.fault.over(usual.fault),
            fallbacks: fallbacks.max(usual.fallbacks),
        })
    }
}

impl WorkloadArgs {
    fn over(&self, usual: Workload) -> Workload {
        Workload {
            agents: self.agents.unwrap_or(usual.agents),
            steps: self.steps.unwrap_or(usual.steps),
            ramp: self.ramp.unwrap_or(usual.ramp),
            latency: self.latency.unwrap_or(usual.latency),
            spread: self.spread.unwrap_or(usual.spread),
        }
    }
}

impl FaultArgs {
    fn over(&self, usual: Fault) -> Fault {
        Fault {
            error: self.fault.unwrap_or(usual.error),
            share: self.share.unwrap_or(usual.share),
            limit: self.limit.or(usual.limit),
            burst: self.burst.unwrap_or(usual.burst),
            start: self.fault_start.unwrap_or(usual.start),
            length: self.fault_length.map_or(usual.length, |limit| limit.0),
            retry_after: self.retry_after.map_or(usual.retry_after, |limit| limit.0),
        }
    }
}

fn limit(text: &str) -> Result<Limit, String> {
    let limit = text.parse::<Limit>().map_err(|error| error.to_string())?;
    limit.0.map(within_a_day).transpose().map(Limit)
}

fn duration(text: &str) -> Result<Duration, String> {
    within_a_day(text.parse::<Span>().map_err(|error| error.to_string())?.0)
}

fn latency(text: &str) -> Result<Duration, String> {
    let latency = duration(text)?;
    if latency < Duration::from_millis(1) { Err("it must be at least 1ms".into()) } else { Ok(latency) }
}

fn within_a_day(duration: Duration) -> Result<Duration, String> {
    if duration > DAY { Err("it must be at most 24h".into()) } else { Ok(duration) }
}

fn number(range: RangeInclusive<f64>) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("it must be a number from {} to {}", range.start(), range.end()))
    }
}
