//! A second attempt beside one that is overdue.

use futures_util::future::join_all;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::support::{APIS, Act, Answer, Api, Provider, Setup, Step};

const EAGER: &str = "hedge_after = '100ms'";

#[tokio::test]
async fn a_hung_attempt_loses_to_a_second_at_the_same_target_and_is_closed() {
    join_all(APIS.map(async |api| {
        let b = Provider::start([Act::reply(500, "{}")]).await;
        let opened = Act::stream().send(api.opening() + &api.ping()).then(Step::Hang);
        for (hung, good, stream) in [
            (Act::only(Step::Hang), Act::reply(200, api.answer()), false),
            (opened, Act::stream().send(api.hello()).end(), true),
        ] {
            let a = Provider::start([hung, good]).await;
            let proxy = Setup::new(&a.url).fallback(&b.url, "").policy("hedge_after = '1s'").start().await;
            let answer = proxy.send(&api.line(stream), &[], &api.request(stream, "")).await;
            assert_eq!(answer.text, if stream { api.hello() } else { api.answer().into() });
            a.was_hung_up_on(1).await;
            let metrics = proxy.get("/metrics").await.text;
            let ones = metrics.lines().filter(|line| line.ends_with("} 1")).collect::<Vec<_>>().join("\n");
            assert!(["undaunted_hedges_total", "result=\"cancelled\""].iter().all(|it| ones.contains(it)), "{ones}");
        }
        assert_eq!(b.count(), 0);
    }))
    .await;
}

#[tokio::test]
async fn a_slow_first_attempt_that_gives_content_first_wins_and_nothing_of_the_second_is_seen() {
    let (api, go) = (Api::Messages, CancellationToken::new());
    let slow = Act::stream().send(api.hello()).end().after(&go);
    let a = Provider::start([slow, Act::stream().send(api.opening().replace("m1", "m2")).then(Step::Hang)]).await;
    let proxy = Setup::new(&a.url).policy("hedge_after = '1s'").start().await;
    let release = async {
        a.has_seen(2).await;
        go.cancel();
    };
    assert_eq!(tokio::join!(proxy.stream(api), release).0.text, api.hello());
    a.was_hung_up_on(1).await;
}

#[tokio::test]
async fn a_write_or_a_request_that_works_on_stored_state_never_has_two_attempts_at_once() {
    let api = Api::Responses;
    let requests = [
        (api.line(false), api.request(false, r#""tools":[{"type":"mcp"}],"#)),
        (api.line(false), api.request(false, r#""previous_response_id":"r","#)),
        ("POST /openai/novel".to_owned(), "{}".to_owned()),
        ("DELETE /openai/files/f".to_owned(), String::new()),
    ];
    join_all(requests.map(async |(line, body)| {
        let a = Provider::start([Act::default().pause(600).then(Step::Drop)]).await;
        let proxy = Setup::new(&a.url).policy(EAGER).policy("max_retries = 1").start().await;
        proxy.send(&line, &[], &body).await;
        let report = &proxy.reports(1).await[0];
        assert!(report["attempts"].as_array().unwrap().iter().all(|it| it.get("hedge").is_none()), "{report}");
    }))
    .await;
}

#[tokio::test]
async fn pings_inside_a_hidden_thinking_block_are_progress() {
    let api = Api::Messages;
    let block =
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}});
    let start = format!("{}event: content_block_start\ndata: {block}\n\n", api.opening());
    let thinking = (0..30).fold(Act::stream().send(&start), |act, _| act.pause(100).send(api.ping()));
    let a = Provider::start([thinking.send(api.text("Hello") + &api.closing()).end()]).await;
    let limits = "first_token_timeout = '2s'\nidle_timeout = '2s'\nhedge_after = '2s'";
    let proxy = Setup::new(&a.url).policy(limits).start().await;
    let answer = Answer::of(proxy.open_stream(api).await).await;
    assert_eq!((answer.text, a.count()), (start + &api.ping().repeat(30) + &api.text("Hello") + &api.closing(), 1));
}
