//! Workloads and faults drawn at random, for a sweep. Every value is a round one, so that flags can repeat it.

use std::time::Duration;

use fastrand::Rng;

use super::fault::{Error, Fault, Headers};
use super::workload::{Sizes, Workload};

/// A large crowd makes fewer calls each, so that a thousand mixes take seconds.
const MOST_CALLS: u32 = 1500;

pub(super) fn workload(rng: &mut Rng) -> Workload {
    let agents = between(rng, 1.0, 500.0).round() as u32;
    Workload {
        agents,
        steps: rng.u32(5..=30).min(MOST_CALLS / agents),
        ramp: seconds(between(rng, 1.0, 300.0)),
        latency: seconds(between(rng, 0.5, 60.0)),
        spread: pick(rng, [0.1, 0.4, 0.4, 0.8, 1.2]),
        slow_share: pick(rng, [0.0, 0.0, 0.0, 0.0, 0.05]),
        stream: rng.bool(),
        tokens: pick(rng, [None, Some(Sizes { least: 2_000, most: 8_000 }), Some(Sizes::USUAL)]),
        ..Workload::standard()
    }
}

pub(super) fn fallbacks(rng: &mut Rng) -> usize {
    pick(rng, [0, 0, 0, 1])
}

/// A fault that the workload will meet: its times and limits are drawn in proportion to the workload's.
pub(super) fn fault(rng: &mut Rng, workload: &Workload) -> Fault {
    let run_time = f64::from(workload.steps) * workload.mean_latency();
    let busy_for = run_time.max(workload.ramp.as_secs_f64());
    // Requests a second, and requests at once, if nothing held the agents back.
    let demand = f64::from(workload.agents) * f64::from(workload.steps) / busy_for;
    let running = demand * workload.mean_latency();
    let allowed = between(rng, 0.1, 1.2);
    let at_once = Some((running * allowed).ceil() as u32);

    let hint = pick(rng, [None, None, None, Some(1.0), Some(1.0), Some(5.0), Some(20.0)]);
    let lasting = Fault {
        error: pick(rng, [Error::TooMany, Error::Unavailable]),
        retry_after: hint.map(seconds),
        headers: pick(rng, [Headers::None, Headers::None, Headers::Honest, Headers::Empty, Headers::Random]),
        ..Fault::NONE
    };
    let passing = Fault {
        start: seconds(rng.f64() * busy_for / 2.0),
        length: Some(seconds(between(rng, 5.0, 480.0))),
        ..lasting
    };
    let usual = pick(rng, [lasting, lasting, passing]);
    let limited = Fault {
        error: pick(rng, [Error::TooMany, Error::TooMany, Error::TooMany, Error::Unavailable]),
        share: pick(rng, [0.0, 0.0, 0.0, 0.02, 0.1]),
        window: pick(rng, [None, None, None, Some(seconds(60.0))]),
        exact_retry_after: rng.u8(..3) == 0,
        headers: pick(rng, [Headers::Honest, usual.headers]),
        ..usual
    };
    match (rng.u8(..12), workload.tokens) {
        (0, _) => Fault { capacity: pick(rng, [None, at_once]), ..usual },
        (1 | 2, _) => Fault { share: between(rng, 0.01, 0.3), ..usual },
        (3, _) => Fault { share: between(rng, 0.3, 0.8), ..passing },
        (4, _) => Fault { error: Error::Hang, share: between(rng, 0.01, 0.3), ..usual },
        (5, _) => Fault { error: Error::Hang, share: 1.0, ..passing },
        (6 | 7, _) => Fault { share: 1.0, ..passing },
        (8, _) => Fault { slots: at_once, ..usual },
        (9 | 10, Some(sizes)) => {
            let token_limit = round(60.0 * demand * allowed * sizes.mean()) as u64;
            Fault { token_limit: Some(token_limit.max(sizes.most)), ..limited }
        }
        _ => {
            let limit = round(demand * allowed).max(0.02);
            Fault { limit: Some(limit), burst: (limit * pick(rng, [0.0, 1.0, 10.0, 60.0])).max(1.0) as u32, ..limited }
        }
    }
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.u32(..N as u32) as usize]
}

/// Evenly on a logarithmic scale.
fn between(rng: &mut Rng, least: f64, most: f64) -> f64 {
    round(least * (most / least).powf(rng.f64()))
}

/// To two significant digits.
fn round(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap_or(number)
}

fn seconds(seconds: f64) -> Duration {
    Duration::from_millis((round(seconds) * 1000.0).round() as u64)
}
