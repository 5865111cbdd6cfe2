use std::time::Duration;

use undaunted::dialect::rate_limits;
use undaunted::{Allowance, RateLimits};

use crate::{headers, now};

fn read(pairs: &[(&str, &str)]) -> Option<RateLimits> {
    rate_limits(&headers(pairs), now())
}

fn left(remaining: u64, limit: u64, seconds: impl Into<Option<u64>>) -> Option<Allowance> {
    Some(Allowance::new(limit, remaining, seconds.into().map(Duration::from_secs)))
}

#[test]
fn of_openais_token_limits_the_nearest_to_running_out_counts() {
    let limits = read(&[
        ("x-ratelimit-limit-requests", "60"),
        ("x-ratelimit-remaining-requests", "59"),
        ("x-ratelimit-reset-requests", "1s"),
        ("x-ratelimit-limit-tokens", "1000"),
        ("x-ratelimit-remaining-tokens", "900"),
        ("x-ratelimit-limit-project-tokens", "5000"),
        ("x-ratelimit-remaining-project-tokens", "1000"),
        ("x-ratelimit-reset-project-tokens", "6m0s"),
    ]);
    assert_eq!(limits, Some(RateLimits::new(left(59, 60, 1), left(1000, 5000, 360))));
}

#[test]
fn anthropics_reset_is_a_time_and_its_output_limit_is_no_requests_cost() {
    let limits = read(&[
        ("anthropic-ratelimit-input-tokens-limit", "40000"),
        ("anthropic-ratelimit-input-tokens-remaining", "30000"),
        ("anthropic-ratelimit-input-tokens-reset", "2030-01-01T00:00:15Z"),
        ("anthropic-ratelimit-output-tokens-limit", "8000"),
        ("anthropic-ratelimit-output-tokens-remaining", "1000"),
    ]);
    assert_eq!(limits, Some(RateLimits::new(None, left(30_000, 40_000, 15))));
}

#[test]
fn the_ietfs_items_are_paired_by_name() {
    let limits = read(&[
        ("ratelimit-policy", r#""day";q=1000;w=86400, "minute";q=100;w=60, "size";q=9;qu="content-bytes""#),
        ("ratelimit", r#""minute";r=5;t=30, "day";r=900, "size";r=0"#),
    ]);
    assert_eq!(limits, Some(RateLimits::new(left(5, 100, 30), None)));
}

#[test]
fn absurd_or_missing_numbers_are_no_limit() {
    let of = |limit, remaining, reset| {
        read(&[("x-ratelimit-limit", limit), ("x-ratelimit-remaining", remaining), ("x-ratelimit-reset", reset)])
    };
    for (limit, remaining) in [("-1", "-1"), ("0", "0"), ("10", "999"), ("", "5"), ("NaN", "1"), ("1e99", "1")] {
        assert_eq!(of(limit, remaining, "0"), None, "{remaining} of {limit}");
    }
    assert_eq!(of("10", "5", "99999999"), Some(RateLimits::new(left(5, 10, None), None)));
    assert_eq!(read(&[("x-ratelimit-remaining-tokens", "5"), ("ratelimit", ";;,=")]), None);
}
