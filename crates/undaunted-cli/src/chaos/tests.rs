use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use tokio::time::Instant;
use undaunted::{Delivery, Kind};

use super::*;
use crate::http_client::{Body, HttpClient, HttpError};

fn chaos(mix: &str, seed: u64) -> Chaos {
    Chaos::new(mix.parse().unwrap(), seed)
}

fn draws(chaos: &Chaos, count: usize) -> Vec<Option<Fault>> {
    (0..count).map(|_| chaos.draw((None, 0))).collect()
}

/// A healthy server, and the number of requests that it has carried out.
async fn counting_server() -> (FaultyServer, Arc<AtomicUsize>) {
    let effects = Arc::new(AtomicUsize::new(0));
    let counted = effects.clone();
    let answer = move |_: &_| serde_json::json!({ "effect": counted.fetch_add(1, Ordering::Relaxed) });
    (FaultyServer::start(Chaos::new(Mix::default(), 0), Duration::ZERO, answer).await.unwrap(), effects)
}

async fn call(chaos: Option<&Chaos>, server: &FaultyServer) -> Result<Response<Body>, HttpError> {
    send(chaos, &HttpClient::direct(), 0, Request::post(server.url()).body(Full::default()).unwrap()).await
}

#[test]
fn a_seed_repeats_its_faults_and_another_seed_does_not() {
    let faults = |seed| draws(&chaos("429,503,hang,cut", seed), 200);
    assert_eq!(faults(7), faults(7));
    assert_ne!(faults(7), faults(8));
}

#[test]
fn each_fault_strikes_its_share_of_requests() {
    let faults = draws(&chaos("503=0.3,cut=0.1", 1), 10_000);
    let count = |fault| faults.iter().filter(|drawn| **drawn == fault).count();
    assert!((2800..3200).contains(&count(Some(Fault::Unavailable))));
    assert!((850..1150).contains(&count(Some(Fault::Cut))));
}

#[test]
fn a_printed_mix_reads_back_the_same() {
    let mix: Mix = "429=0.7:250ms, cut=0.2,outage=0.1:90s".parse().unwrap();
    assert_eq!(mix.to_string(), "429=0.7:250ms,cut=0.2,outage=0.1:1m30s");
    assert_eq!(mix.to_string().parse(), Ok(mix));
}

#[test]
fn a_bad_mix_is_refused_with_its_cause() {
    for (mix, cause) in [
        ("500", "choose from 429, 503, hang, cut, outage"),
        ("503=20", "from 0 to 1"),
        ("503=NaN", "from 0 to 1"),
        ("503=0.6,cut=0.6", "add up to 1.20"),
        ("cut=0.1:5s", "takes no duration"),
        ("hang=0.1:5", "unit"),
    ] {
        let error = mix.parse::<Mix>().unwrap_err();
        assert!(error.contains(cause), "{mix}: {error}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_takes_one_target_down_for_its_length() {
    let chaos = Chaos::new(Mix::default(), 0);
    chaos.queue([Fault::Outage { length: Duration::from_secs(20) }]);
    chaos.draw((None, 0));
    tokio::time::advance(Duration::from_secs(19)).await;
    assert_eq!((chaos.draw((None, 0)), chaos.draw((None, 1))), (Some(Fault::Unavailable), None));
    tokio::time::advance(Duration::from_secs(1)).await;
    assert_eq!(chaos.draw((None, 0)), None);
}

#[tokio::test]
async fn an_injected_refusal_never_reaches_the_upstream() {
    let (server, _) = counting_server().await;
    let limited = call(Some(&chaos("429=1:1500ms", 0)), &server).await.unwrap();
    assert_eq!(limited.status(), 429);
    assert_eq!(limited.headers()["retry-after"], "2");
    assert_eq!(limited.headers()["retry-after-ms"], "1500");
    assert_eq!(call(Some(&chaos("503=1", 0)), &server).await.unwrap().status(), 503);
    assert_eq!(server.requests(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_hang_is_silent_for_its_length_and_then_drops() {
    let began = Instant::now();
    let error = chaos("hang=1:30s", 0).around((None, 0), std::future::pending()).await.unwrap_err();
    assert_eq!((began.elapsed(), error.failure().kind), (Duration::from_secs(30), Kind::Network));
}

#[tokio::test]
async fn a_cut_loses_the_reply_but_not_the_effect() {
    let (server, effects) = counting_server().await;
    server.chaos().queue([Fault::Cut]);
    let error = call(None, &server).await.unwrap().into_body().collect().await.unwrap_err();
    assert_eq!((error.failure().delivery, effects.load(Ordering::Relaxed)), (Delivery::Unknown, 1));
}

#[tokio::test]
async fn a_cut_stream_is_a_strict_prefix_however_short_the_stream() {
    for (pieces, expected) in [(1, "ab"), (2, "abcdef"), (cut::MOST_PIECES, "abcdef")] {
        let frames = ["abcd", "efgh"].map(|piece| Ok(Frame::data(Bytes::from(piece))));
        let mut cut = cut::Cut::new(Body::made(StreamBody::new(futures_util::stream::iter(frames))), pieces);
        let mut seen = Vec::new();
        while let Ok(frame) = cut.frame().await.expect("a cut stream never ends cleanly") {
            seen.extend(frame.into_data().unwrap());
        }
        assert_eq!(seen, expected.as_bytes());
    }
}
