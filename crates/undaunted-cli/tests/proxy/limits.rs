//! Past a stated limit there is a quick, clear refusal.

use crate::support::{APIS, Act, Api, Provider, Setup, Step, read_until};

#[tokio::test]
async fn a_body_announced_as_too_large_is_refused_before_it_is_sent() {
    let a = Provider::start([Act::default()]).await;
    let proxy = Setup::new(&a.url).start().await;
    let head = format!("POST /openai/files HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n", (64 << 20) + 1);
    assert!(read_until(&mut proxy.write(&head).await, "64 MiB").await.starts_with("HTTP/1.1 413"));
}

#[tokio::test]
async fn a_client_that_sends_all_of_too_large_a_body_before_reading_still_learns_why() {
    let a = Provider::start([Act::default()]).await;
    let proxy = Setup::new(&a.url).start().await;
    let chunks = format!("100000\r\n{}\r\n", "x".repeat(1 << 20)).repeat(80);
    let request = format!(
        "POST /openai/files HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n{chunks}0\r\n\r\n"
    );
    assert!(read_until(&mut proxy.write(&request).await, "64 MiB").await.starts_with("HTTP/1.1 413"));
    assert_eq!(a.count(), 0);
}

#[tokio::test]
async fn deep_nesting_is_refused_in_the_dialects_shape() {
    let a = Provider::start(APIS.map(|api| Act::reply(200, api.answer()))).await;
    let proxy = Setup::new(&a.url).start().await;
    let nested = |depth| format!(r#""deep":{}{},"#, "[".repeat(depth), "]".repeat(depth));
    for api in APIS {
        let answer = proxy.send(&api.line(false), &[], &api.request(false, &nested(100_000))).await;
        assert_eq!(answer.status, 400);
        assert!(api.message_of(&answer.json()).contains("512"));
        assert_eq!(proxy.send(&api.line(false), &[], &api.request(false, &nested(511))).await.status, 200);
    }
}

#[tokio::test]
async fn when_held_bytes_reach_their_limit_new_requests_are_told_to_come_back() {
    let a = Provider::start([Act::only(Step::Hang), Act::reply(200, "{}")]).await;
    let proxy = Setup::new(&a.url).server("max_held_mib = 1").start().await;
    let large = "x".repeat(700 << 10);
    let holder = proxy.begin("POST /openai/files", "", &large).await;
    a.has_seen(1).await;
    let refused = proxy.send("POST /openai/files", &[], &large).await;
    assert_eq!((refused.status, refused.header("retry-after"), refused.header("x-should-retry")), (503, "1", ""));
    drop(holder);
    proxy.until("the bytes are freed", async || proxy.get("/metrics").await.text.contains("held_bytes 0\n")).await;
    assert_eq!(proxy.send("POST /openai/files", &[], &large).await.status, 200);
}

#[tokio::test]
async fn a_response_too_large_to_hold_is_passed_on() {
    let large = "x".repeat(3 << 20);
    let chunked = Act::raw("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n").send(&large).end();
    let a = Provider::start([Act::reply(200, &large), chunked]).await;
    let proxy = Setup::new(&a.url).server("max_held_mib = 1").start().await;
    for _ in 0..2 {
        assert!(proxy.get("/openai/files/f/content").await.text == large);
    }
}

#[tokio::test]
async fn an_event_that_never_ends_is_an_error_and_closes_the_upstream() {
    let api = Api::Chat;
    let a = Provider::start([Act::stream().send(format!("data: {}", "x".repeat(17 << 20))).then(Step::Hang)]).await;
    let answer = Setup::new(&a.url).start().await.stream(api).await;
    assert_eq!((answer.status, a.count()), (502, 1));
    assert!(api.message_of(&answer.json()).contains("16 MiB"));
    a.was_hung_up_on(1).await;
}

#[tokio::test]
async fn a_caller_past_the_queues_limit_is_refused_at_once() {
    let a = Provider::start([Act::only(Step::Hang)]).await;
    let proxy = Setup::new(&a.url).policy("max_in_flight = 1\nmax_queue = 1").start().await;
    let (line, request) = (Api::Chat.line(false), Api::Chat.request(false, ""));
    let _first = proxy.begin(&line, "", &request).await;
    a.has_seen(1).await;
    let _second = proxy.begin(&line, "", &request).await;
    proxy.until("it queues", async || proxy.get("/status").await.json()["gates"][0]["waiting"] == 1).await;
    let answer = proxy.ask(Api::Chat).await;
    assert_eq!((answer.status, a.count()), (503, 1));
    assert!(answer.text.contains("max_queue"));
}

#[cfg(unix)]
#[tokio::test]
async fn twice_as_many_callers_as_descriptors_all_get_answers_though_they_keep_their_connections() {
    let api = Api::Chat;
    let a = Provider::start([Act::reply(200, api.answer())]).await;
    let proxy = Setup::new(&a.url).policy("failure_threshold = 1").open_files(128).start().await;
    let call = async || {
        let mut socket = proxy.begin(&api.line(false), "", &api.request(false, "")).await;
        let head = read_until(&mut socket, "\r\n\r\n").await;
        assert!(
            head.starts_with("HTTP/1.1 200") && head.contains("x-undaunted-attempts: 1\r\n"),
            "{}",
            proxy.file("log")
        );
        socket
    };
    // The first of them fill the proxy with idle connections, and the rest come all at once.
    let _idle = futures_util::future::join_all((0..45).map(|_| call())).await;
    let _crowd = futures_util::future::join_all((0..205).map(|_| call())).await;
    assert_eq!((a.count(), &proxy.get("/status").await.json()["gates"][0]["circuit"]), (250, &"closed".into()));
}
