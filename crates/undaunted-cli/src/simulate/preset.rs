//! The scenarios that have a name.

use std::time::Duration;

use clap::ValueEnum;

use super::fault::{Error, Fault, Headers};
use super::format::name;
use super::scenario::Scenario;
use super::workload::{Sizes, Workload};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Preset {
    /// 10% of requests get 503
    Flaky,
    /// 10% get a bare 429, whatever the load
    #[value(name = "random-429")]
    Random429,
    /// Half get 503 for two minutes
    Brownout,
    /// All get 503 for a minute
    Outage,
    /// The same, with a healthy second target
    OutageFallback,
    /// One run meets an outage of a minute
    LoneOutage,
    /// All start at once, against a limit of 10 requests a second
    RateLimit,
    /// All get 503 for five minutes
    LongOutage,
    /// All get 503 for an hour, which needs --max-wait to match
    HourOutage,
    /// All hang for a minute, with a healthy second target
    HangFallback,
    /// One run meets that
    LoneHang,
    /// 5% of requests hang
    FlakyHang,
    /// Nothing fails
    Healthy,
    /// Nothing fails, but calls vary widely in length
    WideSpread,
    /// Nothing fails, but one call in 20 takes 30 times as long
    SlowCalls,
    /// 10% get a 429 with Retry-After, whatever the load
    #[value(name = "noisy-429")]
    Noisy429,
    /// The rate limit, answered with a bare 503
    #[value(name = "limit-503")]
    Limit503,
    /// The rate limit, answered with a bare 429
    BareLimit,
    /// The rate limit, with no bursts allowed
    StrictLimit,
    /// The rate limit, against 2,000 runs
    CrowdedLimit,
    /// A limit on tokens, with headers, against requests of 1,000 to 100,000
    TokenLimit,
    /// The same with no headers and no Retry-After
    BareTokenLimit,
    /// Calls slow down once 20 are running
    Congestion,
}

impl Preset {
    pub(super) fn scenario(self) -> Scenario {
        let standard = Workload::standard();
        let lone = Workload { agents: 1, ramp: SECOND, ..standard };
        let rush = Workload { ramp: SECOND, ..standard };
        let sized = Workload { tokens: Some(Sizes::USUAL), ..rush };

        let flaky = Fault { share: 0.1, ..Fault::NONE };
        let outage = Fault { share: 1.0, start: MINUTE, length: Some(MINUTE), ..Fault::NONE };
        let early_outage = Fault { start: 10 * SECOND, ..outage };
        let too_many = Fault { error: Error::TooMany, ..Fault::NONE };
        let limit = Fault { limit: Some(10.0), retry_after: Some(SECOND), ..too_many };
        let token_limit = Fault { token_limit: Some(4_000_000), ..too_many };

        let (workload, fault, fallbacks) = match self {
            Self::Flaky => (standard, flaky, 0),
            Self::Random429 => (standard, Fault { error: Error::TooMany, ..flaky }, 0),
            Self::Brownout => (standard, Fault { share: 0.5, length: Some(2 * MINUTE), ..outage }, 0),
            Self::Outage => (standard, outage, 0),
            Self::OutageFallback => (standard, outage, 1),
            Self::LoneOutage => (lone, early_outage, 0),
            Self::RateLimit => (rush, limit, 0),
            Self::LongOutage => (standard, Fault { length: Some(5 * MINUTE), ..outage }, 0),
            Self::HourOutage => (standard, Fault { length: Some(60 * MINUTE), ..outage }, 0),
            Self::HangFallback => (standard, Fault { error: Error::Hang, ..outage }, 1),
            Self::LoneHang => (lone, Fault { error: Error::Hang, ..early_outage }, 1),
            Self::FlakyHang => (standard, Fault { error: Error::Hang, share: 0.05, ..flaky }, 0),
            Self::Healthy => (standard, Fault::NONE, 0),
            Self::WideSpread => (Workload { spread: 1.5, ..standard }, Fault::NONE, 1),
            Self::SlowCalls => (Workload { slow_share: 0.05, ..standard }, Fault::NONE, 1),
            Self::Noisy429 => (standard, Fault { share: 0.1, retry_after: Some(SECOND), ..too_many }, 0),
            Self::Limit503 => (rush, Fault { error: Error::Unavailable, retry_after: None, ..limit }, 0),
            Self::BareLimit => (rush, Fault { retry_after: None, ..limit }, 0),
            Self::StrictLimit => (rush, Fault { burst: 1, ..limit }, 0),
            Self::CrowdedLimit => (Workload { agents: 2000, steps: 5, ..rush }, limit, 0),
            Self::TokenLimit => (sized, Fault { exact_retry_after: true, headers: Headers::Honest, ..token_limit }, 0),
            Self::BareTokenLimit => (sized, token_limit, 0),
            Self::Congestion => (standard, Fault { capacity: Some(20), ..Fault::NONE }, 0),
        };
        Scenario { name: name(&self), workload, fault, fallbacks }
    }
}
