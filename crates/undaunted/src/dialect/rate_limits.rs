//! What a response's headers say of the target's rate limits.

use std::time::{Duration, SystemTime};

use http::HeaderMap;

use super::hint::{self, header};
use crate::{Allowance, RateLimits};

/// No limit takes longer than this to refill, so a later reset is a mistake.
const LONGEST_RESET: Duration = Duration::from_secs(32 * 24 * 3600);

/// Reads OpenAI's, Anthropic's and the IETF's rate-limit headers, and their many imitations; `None` if there are none.
///
/// A limit whose numbers make no sense is left out. Absolute times count from the `date` header, or else from `now`.
pub fn rate_limits(headers: &HeaderMap, now: SystemTime) -> Option<RateLimits> {
    let (mut limits, mut origin) = (RateLimits::new(None, None), None);
    let mut note = |counts_tokens: bool, found: Option<Allowance>| {
        let known = if counts_tokens { &mut limits.tokens } else { &mut limits.requests };
        *known = known.iter().copied().chain(found).min_by(|a, b| share_left(a).total_cmp(&share_left(b)));
    };
    for name in headers.keys().map(|name| name.as_str()) {
        if name == "ratelimit" {
            ietf_limits(headers).for_each(|(counts_tokens, found)| note(counts_tokens, found));
        } else if let Some((before, after)) = hint::around_remaining(name) {
            // Output is counted as it is made, so no request's size can be set against it.
            if before.contains("output") || after.contains("output") {
                continue;
            }
            let value = |word: &str| header(headers, &[before, word, after].concat());
            let origin = *origin.get_or_insert_with(|| hint::origin(headers, now));
            let reset = value("reset").and_then(|reset| hint::reset(reset, origin));
            note(name.contains("token"), allowance(value("limit"), header(headers, name), reset));
        }
    }
    (limits.requests.is_some() || limits.tokens.is_some()).then_some(limits)
}

fn share_left(allowance: &Allowance) -> f64 {
    allowance.remaining as f64 / allowance.limit as f64
}

fn allowance(limit: Option<&str>, remaining: Option<&str>, reset: Option<Duration>) -> Option<Allowance> {
    // Early IETF drafts follow the number with its policy, as in `100, 100;w=60`.
    let count = |text: &str| text.split([',', ';', '.']).next()?.trim().parse::<u64>().ok();
    let (limit, remaining) = (count(limit?)?, count(remaining?)?);
    // Anthropic rounds what remains to the nearest thousand, which may pass the limit.
    (limit > 0 && remaining / 2 <= limit)
        .then(|| Allowance::new(limit, remaining.min(limit), reset.filter(|reset| *reset <= LONGEST_RESET)))
}

/// Pairs each item of `RateLimit: "name";r=50;t=30` with its `RateLimit-Policy: "name";q=100;w=60`.
fn ietf_limits(headers: &HeaderMap) -> impl Iterator<Item = (bool, Option<Allowance>)> {
    fn parameter<'a>(item: &'a str, key: &str) -> Option<&'a str> {
        item.split(';').skip(1).find_map(|it| Some(it.trim().strip_prefix(key)?.strip_prefix('=')?.trim_matches('"')))
    }
    let items = |name| headers.get_all(name).iter().filter_map(|list| list.to_str().ok()).flat_map(|it| it.split(','));
    items("ratelimit").filter_map(move |state| {
        let name = state.split(';').next()?.trim();
        let policy = items("ratelimit-policy").find(|policy| policy.split(';').next().map(str::trim) == Some(name))?;
        let unit = parameter(policy, "qu").filter(|unit| *unit != "requests");
        let reset = parameter(state, "t").and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
        let found = allowance(parameter(policy, "q"), parameter(state, "r"), reset);
        unit.is_none_or(|unit| unit.contains("token")).then_some((unit.is_some(), found))
    })
}
