//! What a client sees of a stream that goes wrong, in every API.

use tokio_util::sync::CancellationToken;

use crate::support::{APIS, Act, Api, Provider, Setup, Step, read_until};

fn whole(events: &str) -> Act {
    Act::stream().send(events).end()
}

#[tokio::test]
async fn a_healthy_stream_arrives_unchanged_and_its_text_flows_at_once() {
    for api in APIS {
        let seen = CancellationToken::new();
        let (start, rest) = (api.opening() + &api.ping() + &api.text("Hel"), api.text("lo") + &api.closing());
        let act = Act::stream().send(&start).then(Step::Await(seen.clone())).send(&rest).end();
        let a = Provider::start([act]).await;
        let proxy = Setup::new(&a.url).start().await;
        let mut socket = proxy.begin(&api.line(true), "accept-encoding: gzip\r\n", &api.request(true, "")).await;
        assert!(read_until(&mut socket, "Hel").await.contains("x-request-id: r1"));
        seen.cancel();
        assert_eq!(proxy.stream(api).await.text, start + &rest);
        assert_eq!(a.seen(0).headers["accept-encoding"], "identity");
    }
}

#[tokio::test]
async fn an_error_after_the_opening_events_is_retried_unseen() {
    for api in APIS {
        let a = Provider::start([whole(&(api.opening() + &api.error())), whole(&api.hello())]).await;
        let answer = Setup::new(&a.url).start().await.stream(api).await;
        assert_eq!((answer.header("x-undaunted-attempts"), &answer.text), ("2", &api.hello()));
    }
}

#[tokio::test]
async fn an_error_event_that_persists_becomes_an_error_status_with_the_providers_words() {
    for api in APIS {
        let a = Provider::start([whole(&(api.opening() + &api.error()))]).await;
        let answer = Setup::new(&a.url).start().await.stream(api).await;
        assert_eq!((answer.status / 100, answer.header("x-should-retry"), a.count()), (5, "false", 3));
        assert_eq!(api.message_of(&answer.json()), "their own words");
    }
}

#[tokio::test]
async fn a_clean_close_halfway_through_tool_arguments_is_retried_unseen() {
    for api in APIS {
        let [half, rest] = api.tool_call();
        let good = [api.opening(), half.clone(), rest, api.closing()].concat();
        let a = Provider::start([whole(&(api.opening() + &half)), whole(&good)]).await;
        assert_eq!(Setup::new(&a.url).start().await.stream(api).await.text, good);
        assert_eq!(a.count(), 2);
    }
}

#[tokio::test]
async fn a_stream_of_tool_calls_and_no_text_is_a_success() {
    for api in APIS {
        let events = [api.opening(), api.tool_call().concat(), api.closing()].concat();
        let a = Provider::start([whole(&events)]).await;
        assert_eq!((Setup::new(&a.url).start().await.stream(api).await.text, a.count()), (events, 1));
    }
}

#[tokio::test]
async fn a_break_after_text_ends_in_an_error_that_the_sdk_raises_with_no_replay_and_no_half_call() {
    for api in APIS {
        let seen = api.opening() + &api.text("Hel");
        let start = || Act::stream().send(&seen);
        let breaks = [
            (start().end(), "undaunted"),
            (start().then(Step::Drop), "undaunted"),
            (start().send(&api.text("lo")[..30]).end(), "undaunted"),
            (start().send(&api.tool_call()[0]).end(), "undaunted"),
            (start().send(api.error()).end(), "their own words"),
        ];
        let a = Provider::start(breaks.clone().map(|(act, _)| act)).await;
        let proxy = Setup::new(&a.url).start().await;
        for (_, words) in &breaks {
            let answer = proxy.stream(api).await;
            let last = answer.text.strip_prefix(&seen).unwrap_or_else(|| panic!("{answer:?}"));
            assert!(api.raised_by(last).starts_with(words), "{last}");
        }
        assert_eq!(a.count(), breaks.len());
    }
}

#[tokio::test]
async fn holding_everything_makes_a_break_after_text_recoverable() {
    for api in APIS {
        let cut = Act::stream().send(api.opening() + &api.text("Bye")).then(Step::Drop);
        let a = Provider::start([cut, whole(&api.hello())]).await;
        assert_eq!(Setup::new(&a.url).route("hold = 'everything'").start().await.stream(api).await.text, api.hello());
    }
}

#[tokio::test]
async fn holding_only_the_opening_lets_tool_calls_flow() {
    for api in APIS {
        let seen = api.opening() + &api.tool_call()[0];
        let a = Provider::start([whole(&seen)]).await;
        let answer = Setup::new(&a.url).route("hold = 'opening'").start().await.stream(api).await;
        api.raised_by(answer.text.strip_prefix(&seen).unwrap());
    }
}

#[tokio::test]
async fn a_whole_answer_is_not_spoilt_by_what_happens_to_its_connection_afterwards() {
    for last in [Step::Drop, Step::Hang] {
        let a = Provider::start([Act::stream().send(Api::Messages.hello()).then(last)]).await;
        let proxy = Setup::new(&a.url).policy("idle_timeout = '100ms'").start().await;
        assert_eq!(proxy.stream(Api::Messages).await.text, Api::Messages.hello());
        assert_eq!(proxy.reports(1).await[0]["outcome"], "success");
    }
}

#[tokio::test]
async fn a_bad_sample_is_retried_twice_and_then_returned() {
    let bad = "data: {\"candidates\":[{\"finishReason\":\"MALFORMED_FUNCTION_CALL\"}]}\r\n\r\n";
    let a = Provider::start([whole(bad)]).await;
    let answer = Setup::new(&a.url).policy("max_retries = 9").start().await.stream(Api::Gemini).await;
    assert_eq!((answer.status, answer.text.as_str(), a.count()), (200, bad, 3));
}

#[tokio::test]
async fn a_client_that_leaves_during_an_attempt_has_it_closed_and_nothing_more_sent() {
    for api in APIS {
        let flowing = Act::stream().send(api.opening() + &api.text("Hel")).then(Step::Hang);
        let a = Provider::start([Act::only(Step::Hang), Act::only(Step::Hang), flowing]).await;
        let proxy = Setup::new(&a.url).start().await;
        for (count, stream) in [(1, false), (2, true), (3, true)] {
            let mut socket = proxy.begin(&api.line(stream), "", &api.request(stream, "")).await;
            a.has_seen(count).await;
            if count == 3 {
                read_until(&mut socket, "Hel").await;
            }
            drop(socket);
            a.was_hung_up_on(count).await;
        }
        assert!(proxy.reports(3).await.iter().all(|report| report["outcome"] == "cancelled"));
        assert_eq!(a.count(), 3);
    }
}

#[tokio::test]
async fn a_client_that_leaves_during_a_wait_ends_its_call() {
    for api in APIS {
        let a = Provider::start([Act::reply(503, "{}")]).await;
        let proxy = Setup::new(&a.url).policy("initial_delay = '1h'\nmax_delay = '1h'\nmax_wait = '9h'").start().await;
        let socket = proxy.begin(&api.line(true), "", &api.request(true, "")).await;
        proxy.until("the call waits", async || proxy.file("log").contains("retrying in")).await;
        drop(socket);
        assert_eq!((&proxy.reports(1).await[0]["outcome"], a.count()), (&"cancelled".into(), 1));
    }
}

#[tokio::test]
async fn a_stream_labelled_as_not_compressed_is_held_and_flows_like_any_other() {
    for coding in ["identity", "none"] {
        let api = Api::Chat;
        let head = format!("HTTP/1.1 200 OK\r\ncontent-encoding: {coding}\r\ntransfer-encoding: chunked\r\n\r\n");
        let half_a_call = Act::raw(head.clone()).send(&api.tool_call()[0]).end();
        let a = Provider::start([half_a_call, Act::raw(head).send(api.text("Hel")).then(Step::Hang)]).await;
        let proxy = Setup::new(&a.url).start().await;
        let mut socket = proxy.begin(&api.line(true), "", &api.request(true, "")).await;
        assert!(!read_until(&mut socket, "Hel").await.contains("tool_calls"));
    }
}

#[tokio::test]
async fn an_error_sent_as_a_200_in_place_of_a_stream_gets_an_error_status() {
    let error = r#"{"error": {"code": 429, "message": "their own words"}}"#;
    for api in APIS {
        let a = Provider::start([Act::reply(200, error)]).await;
        let answer = Setup::new(&a.url).start().await.stream(api).await;
        assert_eq!((answer.status, answer.text.as_str(), a.count()), (429, error, 3));
    }
}
