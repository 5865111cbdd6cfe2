use serde_json::{Value, json};

use crate::{NOW, response, saying, verdict};

fn hint(headers: &[(&str, &str)], body: &Value) -> Option<u128> {
    response(429, headers, body).unwrap().wait_hint.map(|wait| wait.as_millis())
}

fn from_header(name: &str, value: &str) -> Option<u128> {
    hint(&[(name, value)], &json!({}))
}

#[test]
fn each_source_outranks_the_next() {
    let headers = [
        ("retry-after-ms", "1000"),
        ("retry-after", "2"),
        ("x-ratelimit-remaining-tokens", "0"),
        ("x-ratelimit-reset-tokens", "4s"),
    ];
    let message = saying("Try again in 5s.");
    let field = json!({"error": {"message": "Try again in 5s.", "details": [{"retryDelay": "3s"}]}});
    assert_eq!(hint(&headers, &field), Some(1000));
    assert_eq!(hint(&headers[1..], &field), Some(2000));
    assert_eq!(hint(&headers[2..], &field), Some(3000));
    assert_eq!(hint(&headers[2..], &message), Some(5000));
    assert_eq!(hint(&headers[2..], &saying("Slow down.")), Some(4000));
}

#[test]
fn retry_after_may_be_a_date_in_any_of_the_three_forms() {
    for date in ["Tue, 01 Jan 2030 00:00:09 GMT", "Tuesday, 01-Jan-30 00:00:09 GMT", "Tue Jan  1 00:00:09 2030"] {
        assert_eq!(from_header("retry-after", date), Some(9000), "{date}");
    }
    assert_eq!(from_header("retry-after", "Mon, 01 Jan 2001 00:00:00 GMT"), Some(0));
}

#[test]
fn a_date_counts_from_the_servers_clock() {
    let headers = [("date", "Mon, 01 Jan 2001 00:00:00 GMT"), ("retry-after", "Mon, 01 Jan 2001 00:01:00 GMT")];
    assert_eq!(hint(&headers, &json!({})), Some(60_000));
}

#[test]
fn garbage_is_no_hint() {
    for value in ["-3", "soon", "", "NaN", "inf", "1e9", "1.2.3", &"9".repeat(400)] {
        assert_eq!(from_header("retry-after", value), None, "{value}");
        assert_eq!(from_header("retry-after-ms", value), None, "{value}");
    }
    assert_eq!(hint(&[], &json!({"retry_after": -2})), None);
    assert_eq!(hint(&[], &saying("Try again in -5s, or in 3 steps.")), None);
}

#[test]
fn a_reset_is_read_in_every_unit() {
    let (seconds, millis) = ((NOW + 90).to_string(), ((NOW + 90) * 1000).to_string());
    for reset in ["90", "1m30s", "2030-01-01T00:01:30Z", &seconds, &millis] {
        let headers = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", reset)];
        assert_eq!(hint(&headers, &json!({})), Some(90_000), "{reset}");
    }
}

#[test]
fn of_several_empty_buckets_the_last_to_refill_counts() {
    let headers = [
        ("x-ratelimit-remaining-requests", "0"),
        ("x-ratelimit-reset-requests", "2s"),
        ("x-ratelimit-remaining-tokens", "0"),
        ("x-ratelimit-reset-tokens", "6s"),
    ];
    assert_eq!(hint(&headers, &json!({})), Some(6000));
}

#[test]
fn a_wait_is_read_from_the_message() {
    for (message, expected) in [
        ("Please try again in 20ms.", 20),
        ("Please try again in 2m3.5s. Thanks.", 123_500),
        ("Please retry in 250.123456789ms.", 250),
        ("Retry after 1 second", 1000),
        ("Wait 2 minutes before the next call", 120_000),
        ("Try again in 1 hour 5 minutes.", 3_900_000),
        ("Try again in 2 days.", 172_800_000),
    ] {
        assert_eq!(hint(&[], &saying(message)), Some(expected), "{message}");
    }
}

#[test]
fn a_throttle_of_weeks_is_a_cap_that_keeps_its_reset_time() {
    let failure = response(429, &[("retry-after", "1209600")], "");
    assert_eq!(failure.as_ref().unwrap().wait_hint.unwrap().as_secs(), 1_209_600);
    assert_eq!(verdict(failure), "quota_exhausted/switch");
}
