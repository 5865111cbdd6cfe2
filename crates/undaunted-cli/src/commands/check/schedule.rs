//! A policy's delays in words, and the settings that probably do not do what their author meant.

use std::time::Duration;

use undaunted::Policy;
use undaunted::policy::{Jitter, Span};

/// `max_retries` can be in the billions, so only this many delays are looked at.
const MOST_RETRIES: usize = 100_000;
const MOST_SHOWN: usize = 12;

/// The delays of a call that keeps failing, and what ends it.
pub(super) fn describe(policy: &Policy) -> String {
    let limit = waiting_limit(policy);
    let mut total = Duration::ZERO;
    let fits = |delay: &Duration| {
        total = total.saturating_add(*delay);
        limit.is_none_or(|(_, limit)| total <= limit)
    };
    let retries = if policy.outwaits_outages() { u32::MAX } else { policy.max_retries() };
    let delays: Vec<_> = (0..retries).map(|retry| policy.delay(retry)).take(MOST_RETRIES).take_while(fits).collect();
    let total = delays.iter().fold(Duration::ZERO, |total, delay| total.saturating_add(*delay));
    let end = match limit {
        Some((name, limit)) if delays.len() < retries as usize => format!("{name} ({})", Span(limit)),
        _ => "max_retries".to_owned(),
    };
    let words = match delays.len() {
        0 => format!("none, as {end} allows no retry"),
        MOST_RETRIES => format!("{}, and so on", list(&delays)),
        _ => format!("{}; {} in all, then {end} ends the call", list(&delays), brief(total)),
    };
    if policy.outwaits_outages() && delays.len() > policy.max_retries() as usize {
        return format!(
            "{words}. A failure that may be the request's own fault gets {} retries.",
            policy.max_retries()
        );
    }
    words
}

fn list(delays: &[Duration]) -> String {
    let mut words = Vec::new();
    for run in delays.chunk_by(|a, b| a == b) {
        let delay = brief(run[0]);
        match run.len() {
            short @ ..=4 => words.extend(std::iter::repeat_n(delay, short)),
            long => words.push(format!("{delay} ({long} times)")),
        }
    }
    if words.len() > MOST_SHOWN {
        words.splice(MOST_SHOWN - 1..words.len() - 1, ["…".to_owned()]);
    }
    words.join(", ")
}

/// `1.6s` rather than `1s 600ms`, which is hard to read in a list.
fn brief(duration: Duration) -> String {
    match Span::rounded(duration) {
        Span(short) if (1..60).contains(&short.as_secs()) => format!("{}s", short.as_millis() as f64 / 1000.0),
        span => span.to_string(),
    }
}

pub(super) fn warnings(policy: &Policy) -> impl Iterator<Item = String> {
    [too_few_retries(policy), delay_above_its_cap(policy)].into_iter().flatten()
}

fn too_few_retries(policy: &Policy) -> Option<String> {
    // The presets need no warning, and neither does someone who has turned retries off.
    let set = policy.settings();
    let chosen =
        !policy.outwaits_outages() && (set.max_retries.is_some() || set.max_wait.is_some() || set.max_delay.is_some());
    let (name, limit) =
        waiting_limit(policy).filter(|_| chosen && (policy.max_retries() > 0 || set.max_wait.is_some()))?;

    let share = match policy.effective().jitter {
        Some(Jitter::Full) => 0.5,
        Some(Jitter::Equal) => 0.75,
        _ => 1.0,
    };
    let mut totals = (0..)
        .take(MOST_RETRIES)
        .scan(0.0, |total, retry| Some(std::mem::replace(total, *total + policy.delay(retry).as_secs_f64() * share)));
    let retries = policy.max_retries();
    let waited = totals.clone().nth(retries as usize).filter(|waited| *waited < limit.as_secs_f64() / 2.0)?;
    let advice = match totals.position(|total| total >= limit.as_secs_f64()) {
        Some(enough) => format!("set max_retries to {enough}"),
        None => "use longer delays".to_owned(),
    };
    let jitter = if share < 1.0 { " (allowing for jitter)" } else { "" };
    Some(format!(
        "max_retries ({retries}) ends a call after about {} of waiting{jitter}, long before {name} ({}). \
         To outlast an outage that long, {advice}.",
        brief(Duration::from_secs_f64(waited)),
        Span(limit),
    ))
}

fn delay_above_its_cap(policy: &Policy) -> Option<String> {
    let (initial, max) = (policy.settings().initial_delay?, Span(policy.max_delay()));
    (initial > max).then(|| format!("initial_delay ({initial}) is above max_delay ({max}), which cuts it short."))
}

/// Whichever of `max_wait` and `deadline` comes first.
fn waiting_limit(policy: &Policy) -> Option<(&'static str, Duration)> {
    let limits = [("max_wait", policy.max_wait()), ("deadline", policy.deadline())];
    limits.into_iter().filter_map(|(name, limit)| Some((name, limit?))).min_by_key(|(_, limit)| *limit)
}
