use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use undaunted::Delivery;
use undaunted::dialect::{Budget, Dialect, classify};

use crate::{check, headers, now};

pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

const WORDS: &str = "error message code type status details metadata raw headers choices delta finish_reason index \
    candidates content parts usage input_tokens output_tokens retry_after retryDelay jsonrpc result isError messages \
    role user assistant tool response.failed message_stop content_block_stop length rate_limit_exceeded é{ [DONE]";

/// JSON made of the words that the classifier looks for, in any arrangement.
fn json() -> impl Strategy<Value = Value> {
    let word = || prop::sample::select(WORDS.split_whitespace().map(str::to_owned).collect::<Vec<_>>());
    let leaf = prop_oneof![
        word().prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        prop::sample::select(vec![0, 429, u64::MAX]).prop_map(Value::from),
    ];
    leaf.prop_recursive(5, 40, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((word(), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

fn body() -> impl Strategy<Value = Vec<u8>> {
    let events =
        |events: Vec<Value>| events.iter().flat_map(|event| format!("data: {event}\n\n").into_bytes()).collect();
    prop_oneof![
        prop::collection::vec(any::<u8>(), 0..200),
        json().prop_map(|json| json.to_string().into_bytes()),
        prop::collection::vec(json(), 0..4).prop_map(events),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn whatever_the_bytes_an_error_status_is_a_failure_and_only_a_4xx_is_refused(
        status in prop::sample::select(vec![200, 400, 404, 429, 500, 503]),
        body in body(),
        wait in prop::collection::vec(prop::sample::select(&b"0123456789.smhTZ:-"[..]), 0..24),
    ) {
        let wait = String::from_utf8(wait).unwrap();
        let headers = headers(&[("retry-after", &wait), ("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &wait)]);
        let failure = classify(status, &headers, &body, now());
        prop_assert!(failure.is_some() || status == 200);
        if let Some(failure) = failure {
            prop_assert_eq!(failure.status, Some(status));
            prop_assert!(status < 500 || failure.delivery == Delivery::Unknown);
        }
    }

    #[test]
    fn whatever_the_bytes_compaction_gives_json_or_nothing(body in body()) {
        let request = [br#"{"messages": "#, &body[..], b"}"].concat();
        for dialect in [Dialect::OpenAi, Dialect::Anthropic] {
            if let Some(compacted) = dialect.compact(&request, Budget::Overflow) {
                prop_assert!(serde_json::from_slice::<Value>(&compacted).is_ok());
            }
        }
    }
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let deep = format!("{}1{}", r#"{"error":"#.repeat(100_000), "}".repeat(100_000));
    check(500, &deep, "server_error/retry");
    check(200, &deep, "server_error/retry");
}
