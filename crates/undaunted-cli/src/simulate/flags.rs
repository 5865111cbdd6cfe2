//! The flags that change a scenario.

use std::ops::RangeInclusive;
use std::time::Duration;

use clap::{ValueEnum, value_parser};
use undaunted::policy::{Limit, Span};

use super::fault::{Error, Fault, Headers};
use super::preset::Preset;
use super::scenario::Scenario;
use super::workload::{Sizes, Workload};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MOST_TOKENS: u64 = 100_000_000;

#[derive(Debug, clap::Args)]
pub(crate) struct ScenarioArgs {
    /// The scenarios to run [default: all, or with a fault flag the one that suits it]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    scenario: Vec<Preset>,
    /// Healthy targets behind the primary [default: the scenario's or the route's, whichever are more]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(..=16))]
    fallbacks: Option<u8>,
    #[command(flatten)]
    workload: WorkloadArgs,
    #[command(flatten)]
    fault: FaultArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Workload (these override the scenario)")]
struct WorkloadArgs {
    /// How many agent runs to simulate [usually 200]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    agents: Option<u32>,
    /// Calls in each run [usually 20]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    steps: Option<u32>,
    /// Runs start at random within this time [usually 2m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    ramp: Option<Duration>,
    /// The median length of a call [usually 1.82s]
    #[arg(long, value_name = "DURATION", value_parser = at_least_a_millisecond)]
    latency: Option<Duration>,
    /// The sigma of a call's lognormal length; 0 makes all alike [usually 0.4]
    #[arg(long, value_name = "X", value_parser = number(0.0..=2.0))]
    spread: Option<f64>,
    /// The share of calls that are slow at every attempt [usually 0]
    #[arg(long, value_name = "X", value_parser = number(0.0..=1.0))]
    slow_share: Option<f64>,
    /// How many times as long a slow call takes [usually 30]
    #[arg(long, value_name = "X", value_parser = number(1.0..=1000.0))]
    slow_factor: Option<f64>,
    /// Stream each answer, with its first content after a quarter of the call's length
    #[arg(long)]
    stream: bool,
    /// The size of a request in tokens, such as 5000 or 1000..100000 [default with a token limit: 1000..100000]
    #[arg(long, value_name = "N[..N]", value_parser = sizes)]
    tokens: Option<Sizes>,
}

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Fault (these override the scenario)")]
struct FaultArgs {
    /// How a request fails
    #[arg(long, value_name = "ERROR")]
    fault: Option<Error>,
    /// The share of requests that fail at random, from 0 to 1
    #[arg(long, value_name = "X", value_parser = number(0.0..=1.0))]
    share: Option<f64>,
    /// Also fail requests beyond this many a second
    #[arg(long, value_name = "X", value_parser = number(1e-3..=1e9))]
    limit: Option<f64>,
    /// How many requests the limit lets through at once [usually 10]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    burst: Option<u32>,
    /// Also fail requests beyond this many tokens a minute
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=1_000_000_000_000))]
    token_limit: Option<u64>,
    /// Start the limits afresh at this interval, instead of refilling them steadily
    #[arg(long, value_name = "DURATION", value_parser = at_least_a_millisecond)]
    window: Option<Duration>,
    /// Also fail requests that arrive while this many are running
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    slots: Option<u32>,
    /// Slow calls down in proportion when more than this many are running
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    capacity: Option<u32>,
    /// What the rate-limit headers say
    #[arg(long, value_name = "KIND")]
    headers: Option<Headers>,
    /// When the fault begins
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    fault_start: Option<Duration>,
    /// How long it lasts, or none for no end
    #[arg(long, value_name = "DURATION", value_parser = limit)]
    fault_length: Option<Limit>,
    /// The wait that each error asks for; or none; or exact, for the time until the request would succeed
    #[arg(long, value_name = "DURATION", value_parser = hint)]
    retry_after: Option<Hint>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Hint {
    Fixed(Option<Duration>),
    Exact,
}

impl ScenarioArgs {
    /// The chosen scenarios, for a route with this many fallbacks.
    pub(crate) fn scenarios(&self, fallbacks: usize) -> impl Iterator<Item = Scenario> {
        let presets = match &self.fault {
            _ if !self.scenario.is_empty() => &self.scenario,
            fault if fault.limit.is_some() || fault.burst.is_some() => &[Preset::RateLimit][..],
            fault if fault.token_limit.is_some() => &[Preset::TokenLimit],
            fault if fault.slots.is_some() || fault.capacity.is_some() => &[Preset::Healthy],
            fault if *fault != FaultArgs::default() => &[Preset::Outage],
            _ => Preset::value_variants(),
        };
        presets.iter().map(move |preset| self.over(preset.scenario(), fallbacks))
    }

    pub(super) fn workload_over(&self, usual: Workload) -> Workload {
        self.workload.over(usual)
    }

    pub(super) fn over(&self, usual: Scenario, fallbacks: usize) -> Scenario {
        let (mut workload, fault) = (self.workload.over(usual.workload), self.fault.over(usual.fault));
        workload.tokens = workload.tokens.or(fault.token_limit.map(|_| Sizes::USUAL));
        let fallbacks = self.fallbacks.map_or(fallbacks.max(usual.fallbacks), usize::from);
        Scenario { name: usual.name, workload, fault, fallbacks }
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
            slow_share: self.slow_share.unwrap_or(usual.slow_share),
            slow_factor: self.slow_factor.unwrap_or(usual.slow_factor),
            stream: self.stream || usual.stream,
            tokens: self.tokens.or(usual.tokens),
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
            token_limit: self.token_limit.or(usual.token_limit),
            window: self.window.or(usual.window),
            slots: self.slots.or(usual.slots),
            capacity: self.capacity.or(usual.capacity),
            headers: self.headers.unwrap_or(usual.headers),
            start: self.fault_start.unwrap_or(usual.start),
            length: self.fault_length.map_or(usual.length, |limit| limit.0),
            retry_after: match self.retry_after {
                None => usual.retry_after,
                Some(Hint::Fixed(wait)) => wait,
                Some(Hint::Exact) => None,
            },
            exact_retry_after: self.retry_after.map_or(usual.exact_retry_after, |hint| hint == Hint::Exact),
        }
    }
}

fn limit(text: &str) -> Result<Limit, String> {
    let limit = text.parse::<Limit>().map_err(|error| error.to_string())?;
    limit.0.map(within_a_day).transpose().map(Limit)
}

fn hint(text: &str) -> Result<Hint, String> {
    if text == "exact" { Ok(Hint::Exact) } else { limit(text).map(|limit| Hint::Fixed(limit.0)) }
}

fn sizes(text: &str) -> Result<Sizes, String> {
    let (least, most) = text.split_once("..").unwrap_or((text, text));
    match (least.parse(), most.parse()) {
        (Ok(least @ 1..), Ok(most @ ..=MOST_TOKENS)) if least <= most => Ok(Sizes { least, most }),
        _ => Err(format!("it must be a number from 1 to {MOST_TOKENS}, or a range such as 1000..100000")),
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    within_a_day(text.parse::<Span>().map_err(|error| error.to_string())?.0)
}

fn at_least_a_millisecond(text: &str) -> Result<Duration, String> {
    let duration = duration(text)?;
    if duration < Duration::from_millis(1) { Err("it must be at least 1ms".into()) } else { Ok(duration) }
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
