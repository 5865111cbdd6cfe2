//! Timeouts and keep-alives.

use futures_util::future::join_all;
use http_body_util::BodyExt;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::support::{APIS, Act, Answer, Api, Provider, Setup, Step};

const EAGER: &str = "keep_alive_after = '20ms'\nkeep_alive_every = '20ms'";

/// Repeats `event` for longer than any test runs.
fn endlessly(act: Act, event: &str) -> Act {
    (0..4000).fold(act, |act, _| act.pause(25).send(event))
}

fn data(events: &str) -> Vec<Value> {
    events.lines().filter_map(|line| line.strip_prefix("data: ")?.parse().ok()).collect()
}

#[tokio::test]
async fn silence_or_only_pings_after_a_delta_is_an_idle_timeout_that_closes_the_upstream() {
    join_all(APIS.map(async |api| {
        let seen = api.opening() + &api.text("Hel");
        let start = Act::stream().send(&seen);
        let a = Provider::start([start.clone().then(Step::Hang), endlessly(start, &api.ping())]).await;
        let proxy = Setup::new(&a.url).policy("idle_timeout = '200ms'").start().await;
        for count in [1, 2] {
            let text = proxy.stream(api).await.text;
            let last = text.strip_prefix(&seen).unwrap().replace(&api.ping(), "");
            assert!(api.raised_by(&last).contains("timeout"), "{last}");
            a.was_hung_up_on(count).await;
        }
    }))
    .await;
}

#[tokio::test]
async fn pings_do_not_put_off_the_first_token_timeout() {
    join_all(APIS.map(async |api| {
        let pings = endlessly(Act::stream().send(api.opening()), &api.ping());
        let a = Provider::start([pings, Act::stream().send(api.hello()).end()]).await;
        let proxy = Setup::new(&a.url).policy("first_token_timeout = '1s'\nmax_retries = 20").start().await;
        assert_eq!(proxy.stream(api).await.text, api.hello());
    }))
    .await;
}

#[tokio::test]
async fn reasoning_deltas_keep_a_stream_alive_past_its_idle_limit_even_while_held() {
    join_all(APIS.map(async |api| {
        let thinking = (0..40).fold(Act::stream().send(api.opening()), |act, _| act.send(api.reasoning()).pause(100));
        let a = Provider::start([thinking.send(api.text("Hi") + &api.closing()).end()]).await;
        let setup = Setup::new(&a.url).route("hold = 'everything'");
        let proxy = setup.policy("idle_timeout = '3s'").start().await;
        assert_eq!(
            proxy.stream(api).await.text,
            api.opening() + &api.reasoning().repeat(40) + &api.text("Hi") + &api.closing()
        );
        assert_eq!(a.count(), 1);
    }))
    .await;
}

#[tokio::test]
async fn headers_and_then_half_a_body_time_out() {
    join_all(APIS.map(async |api| {
        let a = Provider::start([Act::raw("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{").then(Step::Hang)]).await;
        let answer = Setup::new(&a.url).policy("timeout = '200ms'").start().await.ask(api).await;
        assert_eq!((answer.status, answer.header("x-undaunted-attempts")), (504, "3"));
        assert!(api.message_of(&answer.json()).contains("timeout"));
    }))
    .await;
}

#[tokio::test]
async fn a_response_that_flows_does_not_restart_the_deadline() {
    // Counted from the head, the deadline would leave time for the body to end.
    let flowing = Act::default().pause(1200).then(Step::Send(Act::STREAM_HEAD.into()));
    let a = Provider::start([(0..14).fold(flowing, |act, _| act.send("data: 1\n\n").pause(100)).end()]).await;
    let proxy = Setup::new(&a.url).policy("deadline = '2s'").start().await;
    assert!(proxy.open("GET /shop/events", &[], "").await.collect().await.is_err());
    let report = &proxy.reports(1).await[0];
    assert_eq!(report["attempts"][0]["failure"]["circumstance"], "deadline", "{report}");
}

#[tokio::test]
async fn keep_alives_take_the_form_that_each_sdk_accepts_and_leave_the_call_recoverable() {
    for api in [Api::Chat, Api::Messages, Api::Gemini] {
        let began = CancellationToken::new();
        let a = Provider::start([Act::reply(503, "{}").after(&began), Act::stream().send(api.hello()).end()]).await;
        let proxy = Setup::new(&a.url).server(EAGER).route("hold = 'everything'").start().await;
        let response = proxy.open_stream(api).await;
        began.cancel();
        let answer = Answer::of(response).await;
        assert_eq!(answer.header("content-type"), "text/event-stream");
        let (beats, _) = answer.text.split_once(&api.hello()).unwrap();
        assert!(!beats.is_empty());
        match api {
            Api::Gemini => assert_eq!(beats.trim_matches('\n'), ""),
            Api::Messages => assert_eq!(beats.replace(&api.ping(), ""), ""),
            _ => assert!(
                beats
                    .split_terminator("\n\n")
                    .all(|beat| data(beat)[0]["choices"][0]["delta"] == serde_json::json!({}))
            ),
        }
    }
}

#[tokio::test]
async fn a_failure_after_keep_alives_is_an_error_event_with_the_providers_words() {
    for api in APIS {
        let began = CancellationToken::new();
        let error = r#"{"error": {"code": 400, "type": "invalid_request_error", "status": "X", "message": "no"}}"#;
        let a = Provider::start([Act::reply(400, error).after(&began)]).await;
        let proxy = Setup::new(&a.url).server(EAGER).start().await;
        let response = proxy.open_stream(api).await;
        began.cancel();
        let text = Answer::of(response).await.text;
        let last = text.trim_end().rsplit("\n\n").next().unwrap().trim_start();
        assert_eq!(api.raised_by(&format!("{last}\n\n")), "no");
    }
}

#[tokio::test]
async fn a_response_announced_by_a_keep_alive_keeps_one_id_that_the_client_can_go_on_to_use() {
    let (api, began) = (Api::Responses, CancellationToken::new());
    let late = Act::stream().send(api.hello()).end().after(&began);
    let a = Provider::start([late, Act::reply(200, api.answer())]).await;
    let proxy = Setup::new(&a.url).server(EAGER).start().await;
    let response = proxy.open_stream(api).await;
    began.cancel();
    let events = data(&Answer::of(response).await.text);
    let kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(kinds[..2], ["response.created", "response.in_progress"]);
    assert!(!kinds[1..].contains(&"response.created") && kinds.contains(&"response.completed"));
    let id = &events[0]["response"]["id"];
    assert!(events.iter().filter_map(|event| event.get("response")).all(|response| response["id"] == *id));

    proxy.send(&api.line(false), &[], &api.request(false, &format!(r#""previous_response_id":{id},"#))).await;
    assert_eq!(a.seen(1).body, api.request(false, r#""previous_response_id":"resp_1","#));
    proxy.get(&format!("/openai/responses/{}", id.as_str().unwrap())).await;
    assert_eq!(a.seen(2).line, "GET /responses/resp_1");
}
