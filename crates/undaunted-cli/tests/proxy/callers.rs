//! The client's own timeout and retries. The SDKs themselves are in `tests/sdk`.

use futures_util::future::join_all;
use http_body_util::BodyExt;
use tokio_util::sync::CancellationToken;

use crate::support::{APIS, Act, Answer, Api, Provider, Proxy, Setup, Step, read_until, soon};

const AI_SDK: [(&str, &str); 1] = [("user-agent", "ai/6 ai-sdk/provider-utils/4")];

fn healthy(api: Api, stream: bool) -> Act {
    if stream { Act::stream().send(api.hello()).end() } else { Act::reply(200, api.answer()) }
}

/// As a JavaScript SDK with a timeout of one second asks for the `count`th time after the first.
async fn ask_within_a_second(proxy: &Proxy, count: usize, more: &str) -> Answer {
    let headers = [("x-stainless-timeout", "1"), ("x-stainless-retry-count", &count.to_string())];
    proxy.send(&Api::Responses.line(false), &headers, &Api::Responses.request(false, more)).await
}

#[tokio::test]
async fn a_primary_that_is_silent_for_the_clients_whole_timeout_loses_to_the_fallback() {
    let cases = [false, true].into_iter().flat_map(|stream| [Api::Chat, Api::Messages].map(|api| (api, stream)));
    join_all(cases.map(async |(api, stream)| {
        let (a, b) = (Provider::start([Act::only(Step::Hang)]).await, Provider::start([healthy(api, stream)]).await);
        let proxy = Setup::new(&a.url).fallback(&b.url, "").policy("failure_threshold = 1").start().await;
        let answer =
            proxy.send(&api.line(stream), &[("x-stainless-read-timeout", "2")], &api.request(stream, "")).await;
        assert!(answer.text.ends_with(&if stream { api.hello() } else { api.answer().into() }), "{answer:?}");
        a.was_hung_up_on(1).await;
        assert!(proxy.get("/status").await.text.contains(r#""circuit":"open""#));
    }))
    .await;
}

#[tokio::test]
async fn interim_responses_keep_a_python_client_waiting_and_the_final_status_is_still_the_targets() {
    let back = CancellationToken::new();
    let script = {
        let back = back.clone();
        move |_, _: &_| Act::reply(if back.is_cancelled() { 401 } else { 503 }, "{}")
    };
    let a = Provider::deciding(script).await;
    let proxy = Setup::new(&a.url).policy("max_retries = 9999\nmax_delay = '100ms'").start().await;
    let headers = "x-stainless-lang: python\r\nx-stainless-read-timeout: 1\r\n";
    let mut socket = proxy.begin(&Api::Chat.line(false), headers, &Api::Chat.request(false, "")).await;
    for _ in 0..3 {
        assert_eq!(read_until(&mut socket, "\r\n\r\n").await, "HTTP/1.1 100 Continue\r\n\r\n");
    }
    back.cancel();
    assert!(read_until(&mut socket, "{}").await.contains("HTTP/1.1 401"));
}

#[tokio::test]
async fn a_client_whose_timeout_cannot_be_put_off_is_told_to_ask_again_and_rejoins_its_call() {
    let limited = Act::reply_with(429, "retry-after-ms: 1500\r\n", "{}");
    let a = Provider::start([limited, healthy(Api::Responses, false)]).await;
    let proxy = Setup::new(&a.url).start().await;
    let mut answer = ask_within_a_second(&proxy, 0, "").await;
    assert_eq!((answer.status, answer.header("x-should-retry")), (504, "true"));
    for count in 1..10 {
        if answer.status == 504 {
            answer = ask_within_a_second(&proxy, count, "").await;
        }
    }
    assert_eq!((answer.text.as_str(), answer.header("x-undaunted-attempts")), (Api::Responses.answer(), "2"));
    assert_eq!(proxy.reports(1).await.len(), 1);
}

#[tokio::test]
async fn a_call_whose_client_does_not_ask_again_is_cancelled() {
    let a = Provider::start([Act::reply_with(429, "retry-after: 100\r\n", "{}")]).await;
    let proxy = Setup::new(&a.url).start().await;
    assert_eq!(ask_within_a_second(&proxy, 0, "").await.status, 504);
    assert_eq!((&proxy.reports(1).await[0]["outcome"], a.count()), (&"cancelled".into(), 1));
}

#[tokio::test]
async fn a_client_is_never_told_to_ask_again_for_a_write() {
    let a = Provider::start([Act::only(Step::Hang)]).await;
    let answer = ask_within_a_second(&Setup::new(&a.url).start().await, 0, r#""background":true,"#).await;
    let told = ["x-should-retry", "x-undaunted-outcome"].map(|name| answer.header(name));
    assert_eq!((answer.status, told, a.count()), (504, ["false", "unknown"], 1));
}

#[tokio::test]
async fn a_client_that_ignores_x_should_retry_is_given_the_same_failure_for_its_two_retries_only() {
    let a = Provider::start([Act::reply_with(500, "retry-after-ms: 1\r\n", "{}")]).await;
    let proxy = Setup::new(&a.url).start().await;
    let ask = async |headers| proxy.send(&Api::Chat.line(false), headers, &Api::Chat.request(false, "")).await.status;
    for sent in [3, 3, 3, 6] {
        assert_eq!((ask(&AI_SDK).await, a.count()), (500, sent));
    }
    assert_eq!((ask(&[AI_SDK[0], ("authorization", "Bearer another")]).await, a.count()), (500, 9));
}

#[tokio::test]
async fn a_new_call_that_comes_before_such_a_clients_retry_is_due_reaches_the_target() {
    let failing = Act::reply_with(503, "retry-after: 50\r\nx-should-retry: false\r\n", "{}");
    let a = Provider::start([failing, healthy(Api::Chat, false)]).await;
    let proxy = Setup::new(&a.url).start().await;
    for status in [503, 200] {
        assert_eq!(proxy.send(&Api::Chat.line(false), &AI_SDK, &Api::Chat.request(false, "")).await.status, status);
    }
}

#[tokio::test]
async fn such_a_client_gets_a_status_that_it_does_not_retry_for_a_write_in_doubt() {
    let (api, a) = (Api::Responses, Provider::start([Act::reply(500, "theirs")]).await);
    let request = api.request(false, r#""tools":[{"type":"mcp"}],"#);
    let answer = Setup::new(&a.url).start().await.send(&api.line(false), &AI_SDK, &request).await;
    assert_eq!((answer.status, answer.header("x-undaunted-status"), answer.text.as_str()), (424, "500", "theirs"));
}

#[tokio::test]
async fn such_a_client_has_its_connection_broken_after_the_error_event_of_a_cut_stream() {
    for api in APIS {
        let a = Provider::start([Act::stream().send(api.text("Hel")).then(Step::Drop)]).await;
        let proxy = Setup::new(&a.url).start().await;
        let mut body = proxy.open(&api.line(true), &AI_SDK, &api.request(true, "")).await.into_body();
        let mut text = String::new();
        while let Ok(frame) = soon("the body breaks", body.frame()).await.expect("it must not end cleanly") {
            text += str::from_utf8(frame.data_ref().unwrap()).unwrap();
        }
        api.raised_by(text.strip_prefix(&api.text("Hel")).unwrap());
    }
}
