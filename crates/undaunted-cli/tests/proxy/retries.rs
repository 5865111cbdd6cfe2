//! Whole responses: retries, fallbacks, and what a final failure looks like.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use crate::support::{APIS, Act, Api, Provider, Setup, Step, closed_port};

const BROKEN: &str = r#"{"error": {"message": "their own words", "type": "server_error"}}"#;
const NO_CREDIT: &str = r#"{"error": {"message": "Add credit.", "type": "insufficient_quota"}}"#;

fn gzipped(status: u16, body: &str) -> (Act, Vec<u8>) {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(body.as_bytes()).unwrap();
    let bytes = encoder.finish().unwrap();
    (Act::reply_with(status, "content-encoding: gzip\r\n", &bytes), bytes)
}

#[tokio::test]
async fn a_healthy_call_passes_unchanged_both_ways() {
    for api in APIS {
        let a = Provider::start([Act::reply_with(200, "x-request-id: r1\r\n", api.answer())]).await;
        let answer = Setup::new(&a.url).start().await.ask(api).await;
        assert_eq!((answer.status, answer.text.as_str()), (200, api.answer()));
        let headers = ["x-request-id", "x-undaunted-attempts", "x-undaunted-target", "x-should-retry"];
        assert_eq!(headers.map(|name| answer.header(name)), ["r1", "1", "A", ""]);
        assert_eq!(a.seen(0).body, api.request(false, ""));
    }
}

#[tokio::test]
async fn an_answer_comes_through_a_503_and_a_429() {
    for api in APIS {
        let limited = Act::reply_with(429, "retry-after-ms: 20\r\n", "{}");
        let a = Provider::start([Act::reply(503, BROKEN), limited, Act::reply(200, api.answer())]).await;
        let answer = Setup::new(&a.url).start().await.ask(api).await;
        assert_eq!((answer.text.as_str(), answer.header("x-undaunted-attempts")), (api.answer(), "3"));
    }
}

#[tokio::test]
async fn a_final_failure_keeps_its_status_and_body_and_forbids_the_sdk_to_retry() {
    for api in APIS {
        let a = Provider::start([Act::reply_with(500, "x-should-retry: true\r\n", BROKEN)]).await;
        let proxy = Setup::new(&a.url).start().await;
        for answer in [proxy.ask(api).await, proxy.stream(api).await] {
            assert_eq!((answer.status, answer.text.as_str()), (500, BROKEN));
            assert_eq!(answer.headers.get_all("x-should-retry").iter().collect::<Vec<_>>(), ["false"]);
        }
        assert_eq!(a.count(), 6);
    }
}

#[tokio::test]
async fn an_error_inside_a_200_is_retried() {
    let a = Provider::start([Act::reply(200, BROKEN), Act::reply(200, Api::Chat.answer())]).await;
    assert_eq!(Setup::new(&a.url).start().await.ask(Api::Chat).await.text, Api::Chat.answer());
}

#[tokio::test]
async fn a_whole_answer_with_only_tool_calls_or_cut_at_its_length_is_a_success() {
    let bodies = [
        (
            Api::Chat,
            r#"{"choices":[{"message":{"content":null,"tool_calls":[{"id":"1"}]},"finish_reason":"tool_calls"}]}"#,
        ),
        (Api::Responses, r#"{"object":"response","status":"completed","output":[{"type":"function_call"}]}"#),
        (Api::Messages, r#"{"type":"message","content":[{"type":"tool_use"}],"stop_reason":"tool_use"}"#),
        (Api::Gemini, r#"{"candidates":[{"content":{"parts":[{"functionCall":{}}]},"finishReason":"STOP"}]}"#),
        (Api::Chat, r#"{"choices":[{"message":{"content":"He"},"finish_reason":"length"}]}"#),
    ];
    for (api, body) in bodies {
        let a = Provider::start([Act::reply(200, body)]).await;
        let answer = Setup::new(&a.url).start().await.ask(api).await;
        assert_eq!(
            (answer.status, answer.text.as_str(), answer.header("x-should-retry"), a.count()),
            (200, body, "", 1)
        );
    }
}

#[tokio::test]
async fn compressed_answers_are_classified_and_reach_the_client_as_they_were_sent() {
    let (good, bytes) = gzipped(200, Api::Chat.answer());
    let a = Provider::start([gzipped(200, BROKEN).0, good]).await;
    let proxy = Setup::new(&a.url).start().await;
    let asks = [("accept-encoding", "br, gzip, zstd")];
    let answer = proxy.send(&Api::Chat.line(false), &asks, &Api::Chat.request(false, "")).await;
    assert_eq!((answer.header("content-encoding"), &answer.bytes[..]), ("gzip", &bytes[..]));
    assert_eq!(a.seen(1).headers["accept-encoding"], "gzip");
    assert_eq!(proxy.reports(1).await[0]["usage"]["output_tokens"], 3);
}

#[tokio::test]
async fn a_large_request_reaches_the_fallback_whole_when_the_primary_refuses_the_connection() {
    for api in APIS {
        let ((dead, _port), b) = (closed_port(), Provider::start([Act::reply(200, api.answer())]).await);
        let request = api.request(false, &format!(r#""pad":"{}","#, "é".repeat(5 << 19)));
        let answer = Setup::new(&dead).fallback(&b.url, "").start().await.send(&api.line(false), &[], &request).await;
        assert_eq!((answer.status, answer.header("x-undaunted-target")), (200, "B"));
        assert!(b.seen(0).body == request);
    }
}

#[tokio::test]
async fn when_every_target_fails_the_primarys_error_leads() {
    let a = Provider::start([Act::reply(429, NO_CREDIT)]).await;
    let b = Provider::start([Act::reply(401, r#"{"error": {"message": "Bad key."}}"#)]).await;
    let answer = Setup::new(&a.url).fallback(&b.url, "").start().await.ask(Api::Chat).await;
    assert_eq!((answer.status, answer.text.as_str(), answer.header("x-undaunted-target")), (429, NO_CREDIT, "A"));
    assert_eq!((a.count(), b.count(), answer.header("x-undaunted-attempts")), (1, 1, "2"));
}

#[tokio::test]
async fn a_port_where_nothing_listens_gives_an_error_in_the_dialects_shape_that_names_the_url() {
    let (dead, _port) = closed_port();
    let proxy = Setup::new(&dead).policy("max_retries = 10").start().await;
    for api in APIS {
        let answer = proxy.ask(api).await;
        assert_eq!((answer.status, answer.header("x-should-retry")), (502, "false"));
        assert!(api.message_of(&answer.json()).contains(&dead), "{}", answer.text);
    }
}

#[tokio::test]
async fn a_hint_in_the_body_that_is_too_long_to_wait_for_becomes_retry_after_for_every_caller() {
    let a = Provider::start([Act::reply(429, r#"{"error": {"message": "Please try again in 50m."}}"#)]).await;
    let proxy = Setup::new(&a.url).start().await;
    for _ in 0..10 {
        let answer = proxy.ask(Api::Chat).await;
        assert_eq!(answer.status, 429);
        assert!((2900..=3000).contains(&answer.header("retry-after").parse::<u32>().unwrap()), "{answer:?}");
    }
    assert!(a.count() <= 5, "a few refusals pause the gate, and then nothing is sent: {}", a.count());
}

#[tokio::test]
async fn a_body_that_is_cut_short_is_retried() {
    let half = Act::raw("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{\"choi").then(Step::Drop);
    let a = Provider::start([half, Act::reply(200, Api::Chat.answer())]).await;
    assert_eq!(Setup::new(&a.url).start().await.ask(Api::Chat).await.text, Api::Chat.answer());
}

#[tokio::test]
async fn half_an_answer_under_a_200_is_never_returned() {
    let half_a_call = Api::Chat.opening() + &Api::Chat.tool_call()[0];
    for act in [Act::reply(200, &Api::Chat.answer()[..40]), gzipped(200, &half_a_call).0] {
        let a = Provider::start([act]).await;
        assert_eq!((Setup::new(&a.url).start().await.stream(Api::Chat).await.status, a.count()), (502, 3));
    }
}

#[tokio::test]
async fn a_range_of_a_compressed_file_is_not_taken_for_a_broken_one() {
    let part = b"\x1f\x8b\x08";
    let a = Provider::start([Act::reply_with(206, "content-encoding: gzip\r\n", part)]).await;
    let answer = Setup::new(&a.url).start().await.send("GET /shop/file", &[("range", "bytes=0-2")], "").await;
    assert_eq!((answer.status, &answer.bytes[..]), (206, &part[..]));
}
