//! Thousands of calls under mixed faults, from clients some of which leave. `SOAK_ROUNDS` makes it longer.

use std::collections::HashMap;
use std::sync::Mutex;

use futures_util::{StreamExt, stream};

use crate::support::{APIS, Act, Api, Provider, Proxy, Setup, Step};

const CALLS_IN_A_ROUND: u64 = 500;
const WARMING_ROUNDS: u64 = 2;
const CLIENTS: usize = 16;

/// A call's number decides its API and whether it streams, and is written in its answer.
fn kind_of(number: u64) -> (Api, bool) {
    (APIS[number as usize % 4], number % 8 < 5)
}

fn answer_to(number: u64) -> String {
    match kind_of(number) {
        (api, true) => {
            [api.opening(), api.text(&format!("#{number}#")), api.tool_call().concat(), api.closing()].concat()
        }
        (api, false) => api.answer().replace("1.0", &number.to_string()),
    }
}

async fn faulty_provider() -> Provider {
    let tries = Mutex::new(HashMap::<u64, u64>::new());
    Provider::deciding(move |_, seen| {
        let number = seen.headers["x-call"].to_str().unwrap().parse().unwrap();
        let tried = *tries.lock().unwrap().entry(number).and_modify(|tried| *tried += 1).or_default();
        let ((api, is_stream), answer) = (kind_of(number), answer_to(number));
        let opened = Act::stream().send(api.opening());
        match (fastrand::Rng::with_seed(number << 8 | tried).u8(..40), is_stream) {
            (0..=3, _) => Act::reply(503, "{}"),
            (4..=5, _) => Act::only(Step::Drop),
            (6, _) => Act::only(Step::Hang),
            (7..=8, true) => opened.send(api.error()).end(),
            (9..=10, true) => opened.send(&api.tool_call()[0]).end(),
            (11..=12, true) => opened.send(api.text(&format!("#{number}#"))).then(Step::Drop),
            (7..=12, false) => {
                Act::raw(format!("HTTP/1.1 200 OK\r\ncontent-length: 999\r\n\r\n{}", &answer[..20])).then(Step::Drop)
            }
            (_, true) => Act::stream().send(answer).end(),
            (_, false) => Act::reply(200, answer),
        }
    })
    .await
}

/// Makes one call, checks that what came back is one answer to it, and says whether that was a success.
async fn call(proxy: &Proxy, provider: &Provider, number: u64) -> bool {
    let (api, is_stream) = kind_of(number);
    let (line, request) = (api.line(is_stream), api.request(is_stream, &format!(r#""pad":"{}","#, "x".repeat(8000))));
    if number.is_multiple_of(7) {
        let _leaving = proxy.begin(&line, &format!("x-call: {number}\r\n"), &request).await;
        provider.has_seen_call(&number.to_string()).await;
        return false;
    }
    let answer = proxy.send(&line, &[("x-call", &number.to_string())], &request).await;
    if answer.text == answer_to(number) {
        return true;
    }
    match answer.text.strip_prefix(&(api.opening() + &api.text(&format!("#{number}#")))) {
        Some(last) => drop(api.raised_by(last)),
        None => assert!(answer.status >= 500 && answer.header("x-should-retry") == "false", "{answer:?}"),
    }
    false
}

/// Resident bytes, and descriptors beyond those that may be pooled, once the proxy is idle.
async fn footprint(proxy: &Proxy) -> (usize, usize) {
    let is_idle = |metrics: &str| metrics.contains("calls_in_progress 0\n") && metrics.contains("held_bytes 0\n");
    proxy.until("nothing is in progress or held", async || is_idle(&proxy.get("/metrics").await.text)).await;
    let process = format!("/proc/{}", proxy.child.id().unwrap());
    let status = std::fs::read_to_string(format!("{process}/status")).unwrap();
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")).unwrap();
    (kilobytes.parse::<usize>().unwrap() << 10, std::fs::read_dir(format!("{process}/fd")).unwrap().count())
}

#[tokio::test]
async fn every_call_gets_one_answer_and_one_report_and_nothing_is_left_behind() {
    let rounds = std::env::var("SOAK_ROUNDS").map_or(8, |rounds| rounds.parse().unwrap());
    let provider = faulty_provider().await;
    let proxy = Setup::new(&provider.url).policy("timeout = '500ms'\nfirst_token_timeout = '500ms'").start().await;
    let (_, first_descriptors) = footprint(&proxy).await;
    let (mut successes, mut warm_memory) = (0, usize::MAX);
    for round in 1..=rounds {
        let calls = stream::iter(0..CALLS_IN_A_ROUND)
            .map(|call_in_round| call(&proxy, &provider, round * CALLS_IN_A_ROUND + call_in_round));
        successes += calls.buffer_unordered(CLIENTS).filter(|is_success| std::future::ready(*is_success)).count().await;
        let (memory, descriptors) = footprint(&proxy).await;
        println!("round {round}: {} KiB, {descriptors} descriptors", memory >> 10);
        if round == WARMING_ROUNDS {
            warm_memory = memory;
        }
        assert!(memory.saturating_sub(warm_memory) < 4 << 20, "memory grew to {memory} from {warm_memory}");
        // The pool keeps a connection for each call that was ever in progress at once.
        assert!(descriptors <= first_descriptors + 3 * CLIENTS, "{descriptors} descriptors are open");
    }
    let calls = (rounds * CALLS_IN_A_ROUND) as usize;
    assert_eq!(proxy.reports(calls).await.len(), calls);
    assert!(successes > calls / 2, "only {successes} of {calls} succeeded");
    let gates = proxy.get("/status").await.json();
    assert!(gates["gates"].as_array().unwrap().iter().all(|gate| gate["in_flight"] == 0 && gate["waiting"] == 0));
}
