//! Answers, errors and endpoints that no rule knows, and the rules that a user adds.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use crate::support::{APIS, Act, Api, Provider, Setup, Step, closed_port, read_until};

#[tokio::test]
async fn a_200_with_no_answer_in_it_is_retried_and_never_reaches_the_client_as_a_success() {
    let page = Act::raw("HTTP/1.1 200 OK\r\ncontent-type: text/html\r\ncontent-length: 14\r\n\r\n<p>Sign in</p>");
    join_all(APIS.map(async |api| {
        let a = Provider::start([page.clone(), Act::reply(200, ""), Act::reply(200, r#"{"choices":null}"#)]).await;
        let proxy = Setup::new(&a.url).start().await;
        for answer in [proxy.ask(api).await, proxy.stream(api).await] {
            assert_eq!((answer.status, answer.header("x-undaunted-attempts")), (502, "3"), "{answer:?}");
            assert!(api.message_of(&answer.json()).starts_with("undaunted:"));
        }
    }))
    .await;
}

#[tokio::test]
async fn an_empty_answer_is_asked_for_once_more_and_then_handed_over_unchanged() {
    let plain = r#"{"choices": [{"message": {"content": ""}, "finish_reason": "stop"}]}"#;
    let events = Api::Chat.opening() + &Api::Chat.closing();
    let stream = Act::stream().send(&events).end();
    let a = Provider::start([Act::reply(200, plain), Act::reply(200, plain), stream]).await;
    let proxy = Setup::new(&a.url).start().await;
    for (answer, body) in [(proxy.ask(Api::Chat).await, plain), (proxy.stream(Api::Chat).await, &events)] {
        let told = ["x-undaunted-attempts", "x-should-retry"].map(|name| answer.header(name));
        assert_eq!((answer.status, answer.text.as_str(), told), (200, body, ["2", ""]));
    }
}

#[tokio::test]
async fn a_stream_that_is_gzipped_unasked_is_held_and_flows_like_any_other() {
    let (api, seen) = (Api::Chat, CancellationToken::new());
    let gzipped = |first: String, rest: String| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(first.as_bytes()).and_then(|()| encoder.flush()).unwrap();
        let first = std::mem::take(encoder.get_mut());
        encoder.write_all(rest.as_bytes()).unwrap();
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-encoding: gzip\r\ntransfer-encoding: chunked\r\n\r\n";
        (Act::raw(head).send(first), encoder.finish().unwrap())
    };
    let (half_a_call, _) = gzipped(api.tool_call()[0].clone(), String::new());
    let (text, rest) = gzipped(api.text("Hel"), api.text("lo") + &api.closing());
    let a = Provider::start([half_a_call.end(), text.then(Step::Await(seen.clone())).send(rest).end()]).await;
    let proxy = Setup::new(&a.url).start().await;
    let mut socket = proxy.begin(&api.line(true), "", &api.request(true, "")).await;
    let start = read_until(&mut socket, "Hel").await;
    assert!(!start.contains("content-encoding") && !start.contains("tool_calls"), "{start}");
    seen.cancel();
    assert_eq!(proxy.stream(api).await.text, [api.text("Hel"), api.text("lo"), api.closing()].concat());
}

#[tokio::test]
async fn an_endpoint_that_we_do_not_know_is_sent_once_and_left_to_its_client() {
    for (act, status) in [(Act::reply(503, "{}"), 503), (Act::reply(429, "{}"), 429), (Act::only(Step::Drop), 502)] {
        let (a, b) = (Provider::start([act]).await, Provider::start([Act::reply(200, "{}")]).await);
        let answer = Setup::new(&a.url).fallback(&b.url, "").start().await.send("POST /openai/novel", &[], "{}").await;
        assert_eq!((answer.status, answer.header("x-should-retry"), a.count(), b.count()), (status, "", 1, 0));
    }
    let (dead, _port) = closed_port();
    let answer = Setup::new(&dead).start().await.send("POST /openai/novel", &[], "{}").await;
    assert_eq!((answer.status, answer.header("x-should-retry")), (502, ""));
}

#[tokio::test]
async fn a_chat_path_under_another_dialects_route_is_retried_and_gets_its_own_key_as_a_bearer() {
    for line in ["POST /gemini/v1beta/openai/chat/completions", "POST /anthropic/v1/chat/completions"] {
        let a = Provider::start([Act::reply(503, "{}"), Act::reply(200, Api::Chat.answer())]).await;
        let proxy = Setup::with_first(&a.url, ", model = 'other', api_key_env = 'OWN_KEY'").start().await;
        assert_eq!(proxy.send(line, &[], &Api::Chat.request(false, "")).await.text, Api::Chat.answer());
        assert_eq!(a.seen(1).headers["authorization"], "Bearer own-key");
        assert!(a.seen(1).body.contains(r#""model":"other""#));
    }
}

#[tokio::test]
async fn a_complaint_that_the_body_is_not_json_is_retried_only_if_the_body_was() {
    let complaint = r#"{"error": {"type": "invalid_request_error", "message": "The request body is not valid JSON: unexpected end of data"}}"#;
    let (api, a) = (Api::Messages, Provider::start([Act::reply(400, complaint)]).await);
    let proxy = Setup::new(&a.url).start().await;
    assert_eq!(proxy.ask(api).await.header("x-undaunted-attempts"), "3");
    assert_eq!(proxy.stream(api).await.header("x-undaunted-attempts"), "3");
    let broken = api.request(false, r#""temperature": NaN,"#);
    assert_eq!(proxy.send(&api.line(false), &[], &broken).await.header("x-undaunted-attempts"), "1");
}

const STRANGE: &str = r#"{"error": {"message": "The lantern is being trimmed."}}"#;

#[tokio::test]
async fn a_refusal_that_no_rule_knows_goes_to_the_fallback_and_is_counted_as_a_guess() {
    let a = Provider::start([Act::reply(400, STRANGE)]).await;
    let b = Provider::start([Act::reply(200, Api::Chat.answer())]).await;
    let proxy = Setup::new(&a.url).fallback(&b.url, "").start().await;
    assert_eq!((proxy.ask(Api::Chat).await.header("x-undaunted-target"), a.count()), ("B", 1));
    assert!(proxy.get("/metrics").await.text.contains("undaunted_guesses_total{route=\"openai\"} 1\n"));
}

#[tokio::test]
async fn a_users_rule_reaches_whole_responses_and_streams_and_repeats_no_write() {
    let api = Api::Chat;
    let in_stream = Act::stream()
        .send(r#"data: {"error": {"code": 400, "message": "The lantern is out."}}"#.to_owned() + "\n\n")
        .end();
    let acts =
        [Act::reply(400, STRANGE), Act::reply(200, api.answer()), in_stream, Act::stream().send(api.hello()).end()];
    let a = Provider::start(acts.into_iter().chain([Act::reply(500, STRANGE)])).await;
    let proxy = Setup::new(&a.url).server("[[rules]]\nphrase = 'lantern'\nkind = 'rate_limited'").start().await;
    assert_eq!(proxy.ask(api).await.text, api.answer());
    assert_eq!(proxy.stream(api).await.text, api.hello());
    assert!(proxy.get("/metrics").await.text.contains("undaunted_guesses_total{route=\"openai\"} 0\n"));
    for headers in [&[][..], &[("idempotency-key", "k")]] {
        let answer = proxy.send("POST /shop/charges", headers, "{}").await;
        assert_eq!(["x-undaunted-attempts", "x-undaunted-outcome"].map(|name| answer.header(name)), ["1", "unknown"]);
    }
}
