//! A scenario written as the flags that give it.

use std::time::Duration;

use undaunted::policy::Limit;

use super::fault::Fault;
use super::format::name;
use super::preset::Preset;
use super::scenario::Scenario;
use super::workload::{Sizes, Workload};

pub(super) fn spell(Scenario { workload, fault, fallbacks, .. }: &Scenario) -> String {
    fn flag<T: PartialEq>(name: &str, value: T, usual: T, text: impl Fn(T) -> String) -> String {
        if value == usual { String::new() } else { format!(" --{name} {}", text(value)) }
    }
    fn number<T: ToString + PartialEq>(name: &str, value: impl Into<Option<T>>, usual: Option<T>) -> String {
        flag(name, value.into(), usual, |value| value.map(|value| value.to_string()).unwrap_or_default())
    }
    fn time(name: &str, value: impl Into<Option<Duration>>, usual: Option<Duration>) -> String {
        flag(name, value.into(), usual, |value| Limit(value).to_string().replace(' ', ""))
    }
    let (standard, none) = (Workload::standard(), Fault::NONE);
    let sizes = workload.tokens.map(|Sizes { least, most }| format!("{least}..{most}"));
    [
        format!("--scenario {}", name(&Preset::Healthy)),
        number("agents", workload.agents, Some(standard.agents)),
        number("steps", workload.steps, Some(standard.steps)),
        time("ramp", workload.ramp, Some(standard.ramp)),
        time("latency", workload.latency, Some(standard.latency)),
        number("spread", workload.spread, Some(standard.spread)),
        number("slow-share", workload.slow_share, Some(standard.slow_share)),
        number("slow-factor", workload.slow_factor, Some(standard.slow_factor)),
        if workload.stream { " --stream".into() } else { String::new() },
        number::<String>("tokens", sizes, None),
        flag("fault", fault.error, none.error, |error| name(&error)),
        number("share", fault.share, Some(none.share)),
        number::<f64>("limit", fault.limit, None),
        number("burst", fault.burst, Some(none.burst)),
        number::<u64>("token-limit", fault.token_limit, None),
        time("window", fault.window, None),
        number::<u32>("slots", fault.slots, None),
        number::<u32>("capacity", fault.capacity, None),
        flag("headers", fault.headers, none.headers, |headers| name(&headers)),
        time("fault-start", fault.start, Some(none.start)),
        time("fault-length", fault.length, None),
        if fault.exact_retry_after {
            " --retry-after exact".into()
        } else {
            time("retry-after", fault.retry_after, None)
        },
        number("fallbacks", *fallbacks, Some(0)),
    ]
    .concat()
}
