//! Writes with an `Idempotency-Key`, through the ledger.

use serde_json::json;
use tokio_util::sync::CancellationToken;
use undaunted::ledger::Write;
use undaunted::store::Store;
use undaunted::{Executor, Failure, Policy};

use crate::support::{Act, Answer, Provider, Proxy, Setup, Step, read_until};

const ORDER: &str = r#"{"order": 42, "cents": 1999}"#;
const KEY: &str = "idempotency-key: k1\r\nauthorization: Bearer ann\r\n";

fn paid() -> Act {
    Act::reply_with(201, "x-charge: ch_1\r\n", b"paid \xff")
}

async fn pay_as(proxy: &Proxy, who: &str, order: &str) -> Answer {
    proxy
        .send("POST /shop/charges", &[("idempotency-key", "k1"), ("authorization", &format!("Bearer {who}"))], order)
        .await
}

async fn pay(proxy: &Proxy) -> Answer {
    pay_as(proxy, "ann", ORDER).await
}

fn assert_paid(answer: &Answer, replayed: &str) {
    let seen = (answer.status, answer.header("x-charge"), &answer.bytes[..], answer.header("x-undaunted-replayed"));
    assert_eq!(seen, (201, "ch_1", &b"paid \xff"[..], replayed));
}

async fn resolve(proxy: &Proxy, answer: &Answer, finding: &str) {
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_undaunted"));
    command.env_clear().env("HOME", proxy.folder.path()).args(["resolve", answer.header("x-undaunted-write"), finding]);
    assert!(command.output().await.unwrap().status.success());
}

#[tokio::test]
async fn a_repeat_gets_the_stored_response_and_the_key_is_forwarded() {
    let a = Provider::start([paid()]).await;
    let proxy = Setup::new(&a.url).start().await;
    assert_paid(&pay(&proxy).await, "");
    assert_paid(&pay_as(&proxy, "ann", r#"{"cents":1999,"order":42}"#).await, "true");
    assert_eq!((a.count(), &a.seen(0).headers["idempotency-key"]), (1, &"k1".parse().unwrap()));
}

#[tokio::test]
async fn the_same_key_with_other_arguments_is_a_conflict_and_under_another_credential_is_independent() {
    let a = Provider::start([paid()]).await;
    let proxy = Setup::new(&a.url).start().await;
    pay(&proxy).await;
    assert_eq!((pay_as(&proxy, "ann", "{}").await.status, a.count()), (409, 1));
    assert_paid(&pay_as(&proxy, "bob", ORDER).await, "");
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_unknown_until_a_person_settles_it() {
    for (finding, status, sent) in [("--happened", 200, 1), ("--not-happened", 201, 2)] {
        let (a, b) = (Provider::start([Act::only(Step::Drop), paid()]).await, Provider::start([paid()]).await);
        let proxy = Setup::new(&a.url).fallback(&b.url, "").start().await;
        let (lost, repeat) = (pay(&proxy).await, pay(&proxy).await);
        assert_eq!((lost.status, repeat.status, a.count()), (502, 409, 1));
        for answer in [&lost, &repeat] {
            assert_eq!(answer.header("x-undaunted-outcome"), "unknown");
            assert!(answer.text.contains(&format!("undaunted resolve {}", answer.header("x-undaunted-write"))));
        }
        resolve(&proxy, &lost, finding).await;
        assert_eq!((pay(&proxy).await.status, a.count(), b.count()), (status, sent, 0));
    }
}

#[tokio::test]
async fn a_write_that_was_refused_is_retried_and_may_be_repeated() {
    let limited = Act::reply_with(429, "retry-after-ms: 5\r\n", "{}");
    let a = Provider::start([limited, Act::reply(400, "no"), paid()]).await;
    let proxy = Setup::new(&a.url).start().await;
    assert_eq!(pay(&proxy).await.text, "no");
    assert_paid(&pay(&proxy).await, "");
}

#[tokio::test]
async fn a_receiver_that_deduplicates_is_sent_the_write_again_and_its_fallback_never() {
    let (a, b) = (Provider::start([Act::reply(500, "{}")]).await, Provider::start([paid()]).await);
    let proxy = Setup::new(&a.url).fallback(&b.url, "").route("deduplicates = true").start().await;
    assert_eq!((pay(&proxy).await.status, a.count(), b.count()), (500, 3, 0));
    assert_eq!(a.seen(2).headers["idempotency-key"], "k1");
    proxy.send("POST /shop/charges", &[], ORDER).await;
    assert_eq!(a.count(), 4);
}

#[tokio::test]
async fn a_write_outlives_its_client_and_the_repeat_joins_it() {
    let go = CancellationToken::new();
    let a = Provider::start([paid().after(&go)]).await;
    let proxy = Setup::new(&a.url).start().await;
    let leaving = proxy.begin("POST /shop/charges", KEY, ORDER).await;
    a.has_seen(1).await;
    drop(leaving);
    proxy.reports(1).await;
    let is_joined = async || proxy.get("/metrics").await.text.contains("calls_in_progress 2");
    let release = async {
        proxy.until("the repeat joins", is_joined).await;
        go.cancel();
    };
    assert_paid(&tokio::join!(pay(&proxy), release).0, "true");
    assert_eq!(a.count(), 1);
}

#[tokio::test]
async fn a_write_that_times_out_is_left_to_finish_and_its_late_result_is_kept() {
    let go = CancellationToken::new();
    let a = Provider::start([paid().after(&go)]).await;
    let proxy = Setup::new(&a.url).policy("timeout = '300ms'").start().await;
    let answer = pay(&proxy).await;
    assert_eq!((answer.status, answer.header("x-undaunted-outcome")), (504, "unknown"));
    go.cancel();
    proxy.until("the result is stored", async || pay(&proxy).await.status == 201).await;
    assert_eq!(a.count(), 1);
}

#[tokio::test]
async fn a_proxy_killed_during_a_write_does_not_send_it_again_after_a_restart() {
    let a = Provider::start([Act::only(Step::Hang), paid()]).await;
    let setup = Setup::new(&a.url).policy("timeout = '2s'");
    let mut proxy = setup.start().await;
    let _client = proxy.begin("POST /shop/charges", KEY, ORDER).await;
    a.has_seen(1).await;
    proxy.child.kill().await.unwrap();
    let answer = pay(&setup.start_in(proxy.folder).await).await;
    assert_eq!((answer.status, answer.header("x-undaunted-outcome"), a.count()), (409, "unknown", 1));
}

#[tokio::test]
async fn a_write_that_cannot_be_recorded_or_has_an_empty_key_is_not_sent() {
    let (a, folder) = (Provider::start([paid()]).await, tempfile::tempdir().unwrap());
    for state_folder in [".local", "Library"] {
        std::fs::write(folder.path().join(state_folder), "a file in the way").unwrap();
    }
    let proxy = Setup::new(&a.url).start_in(folder).await;
    assert_eq!(pay(&proxy).await.json()["error"]["code"], "unrecorded");
    assert_eq!(proxy.send("POST /shop/charges", &[("idempotency-key", "")], ORDER).await.status, 400);
    assert_eq!(a.count(), 0);
}

#[tokio::test]
async fn a_write_that_is_redirected_to_add_a_slash_runs_once_when_the_client_follows() {
    let a = Provider::start([Act::reply_with(307, "location: /charges/\r\n", ""), paid()]).await;
    let proxy = Setup::new(&a.url).start().await;
    let redirect = pay(&proxy).await;
    assert_eq!(redirect.status, 307);
    let headers = [("idempotency-key", "k1"), ("authorization", "Bearer ann")];
    assert_paid(&proxy.send(&format!("POST {}", redirect.header("location")), &headers, ORDER).await, "");
    assert_paid(&pay(&proxy).await, "true");
    assert_eq!(a.count(), 2);
}

#[tokio::test]
async fn a_write_recorded_as_release_0_1_recorded_it_is_replayed() {
    let (a, folder) = (Provider::start([Act::reply(500, "")]).await, tempfile::tempdir().unwrap());
    let credential = "239f4837a267d6b7d60abcfc39a5d27e002b6418ac5b773d5c844f4e3d7f7d37";
    let arguments = json!({"request": "POST /charges", "query": [], "body": {"order": 42, "cents": 1999}});
    let write = Write::new("shop", &arguments).with_key("k1").with_scope(format!("{}{credential}", a.url));
    let response = json!({"status": 201, "headers": [["x-charge", "ch_1"]], "body": [112, 97, 105, 100, 32, 255]});
    let store = Store::open(folder.path().join(".local/state/undaunted/ledger.db")).unwrap();
    let executor = Executor::new("shop", Policy::tool()).store(store);
    executor.write(write).run_blocking(|_| Ok::<_, Failure>(response.clone())).unwrap();

    assert_paid(&pay(&Setup::new(&a.url).start_in(folder).await).await, "true");
    assert_eq!(a.count(), 0);
}

#[tokio::test]
async fn a_write_that_outlives_its_client_keeps_its_place_in_max_in_flight() {
    let go = CancellationToken::new();
    let a = Provider::start([paid().after(&go)]).await;
    let proxy = Setup::new(&a.url).policy("max_in_flight = 2").start().await;
    let begin = async |key| proxy.begin("POST /shop/charges", &format!("idempotency-key: {key}\r\n"), ORDER).await;
    for count in [1, 2] {
        let _leaving = begin(count).await;
        a.has_seen(count).await;
    }
    proxy.reports(2).await;
    let mut third = begin(3).await;
    let is_settled = async || a.count() > 2 || proxy.get("/status").await.json()["gates"][0]["waiting"] == 1;
    proxy.until("the third waits or is sent", is_settled).await;
    assert_eq!(a.count(), 2);
    go.cancel();
    read_until(&mut third, "201").await;
}

#[tokio::test]
async fn a_write_carries_its_labels_to_the_ledger_and_its_id_and_key_to_the_error_and_the_report() {
    let a = Provider::start([Act::only(Step::Drop)]).await;
    let proxy = Setup::new(&a.url).start().await;
    let pay = async |labels| {
        proxy.send("POST /shop/charges", &[("idempotency-key", "k1"), ("x-undaunted-label", labels)], ORDER).await
    };
    assert_eq!((pay("no name").await.json()["error"]["code"].as_str(), a.count()), (Some("bad_label"), 0));
    let lost = pay("thread=t1, customer=a=b").await;
    let write = json!({"id": lost.header("x-undaunted-write"), "key": "k1"});
    assert_eq!((&lost.json()["error"]["write"], &proxy.reports(1).await[0]["write"]), (&write, &write));
    let labels = json!({"customer": "a=b", "request": "POST /charges", "thread": "t1"});
    assert_eq!(proxy.get("/status").await.json()["unknown_writes"][0]["labels"], labels);
    assert!(!a.seen(0).headers.contains_key("x-undaunted-label"));
}

#[tokio::test]
async fn a_key_names_a_new_write_once_the_routes_keep_for_has_passed() {
    let a = Provider::start([paid()]).await;
    let proxy = Setup::new(&a.url).route("keep_for = '50ms'").start().await;
    let first = pay(&proxy).await;
    proxy.until("it runs again", async || pay(&proxy).await.header("x-undaunted-replayed").is_empty()).await;
    assert!(a.count() == 2 && !first.header("x-undaunted-write").is_empty());
}
