//! Starting, stopping, what can be seen, and traffic that is not a model call.

use http_body_util::BodyExt;
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use crate::support::{APIS, Act, Answer, Api, Provider, Proxy, Setup, Step, read_until, soon};

#[tokio::test]
async fn an_unknown_key_stops_start_up_with_its_line_and_the_nearest_valid_key() {
    let (a, folder) = (Provider::start([Act::default()]).await, tempfile::tempdir().unwrap());
    let mut command = Setup::new(&a.url).server("\nwrokers = 1").command(&folder);
    let output = command.args(["--listen", "127.0.0.1:0"]).output().await.unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains("`workers`") && said.contains("line 3"), "{said}");
}

#[tokio::test]
async fn tokens_and_cost_are_in_each_report_and_in_the_metrics() {
    for api in APIS {
        let acts = [Act::reply(503, "{}"), Act::reply(200, api.answer()), Act::stream().send(api.hello()).end()];
        let a = Provider::start(acts).await;
        let proxy = Setup::with_first(&a.url, ", prices = { input = 1e6, output = 1e7 }").start().await;
        proxy.ask(api).await;
        proxy.stream(api).await;
        for report in proxy.reports(2).await {
            assert_eq!((&report["usage"]["input_tokens"], &report["cost"]), (&7.into(), &37.0.into()), "{report}");
        }
        let (metrics, line) = (proxy.get("/metrics").await.text, api.line(false));
        let route = format!("route=\"{}\"", line.split('/').nth(1).unwrap());
        for series in [
            format!("undaunted_calls_total{{{route},outcome=\"success\"}} 2\n"),
            format!("undaunted_recovered_total{{{route}}} 1\n"),
            format!("undaunted_attempts_total{{{route},target=\"A\",result=\"ok\"}} 2\n"),
            format!("undaunted_tokens_total{{{route},kind=\"output\"}} 6\n"),
            format!("undaunted_cost{{{route}}} 74\n"),
        ] {
            assert!(metrics.contains(&series), "{series} in {metrics}");
        }
        assert_eq!(proxy.file("log").matches("retrying").count(), 1);
    }
}

#[tokio::test]
async fn a_websocket_is_tunnelled_after_its_handshake_is_retried() {
    let switching =
        "HTTP/1.1 101 X\r\nconnection: Upgrade\r\nupgrade: websocket\r\nsec-websocket-accept: a\r\n\r\nfirst";
    let a = Provider::start([Act::reply(503, "{}"), Act::raw(switching).then(Step::Echo)]).await;
    let proxy = Setup::new(&a.url).start().await;
    let headers = "connection: keep-alive, Upgrade\r\nupgrade: websocket\r\nsec-websocket-key: k\r\n";
    let mut socket = proxy.begin("GET /openai/realtime?model=m", headers, "").await;
    let head = read_until(&mut socket, "first").await;
    assert!(
        head.starts_with("HTTP/1.1 101")
            && head.contains("sec-websocket-accept: a")
            && head.contains("upgrade: websocket")
    );
    socket.write_all(b"there and back").await.unwrap();
    assert_eq!(read_until(&mut socket, "back").await, "there and back");
    assert_eq!(
        (a.seen(1).line.as_str(), &a.seen(1).headers["sec-websocket-key"]),
        ("GET /realtime?model=m", &"k".parse().unwrap())
    );
    drop(socket);
    a.was_hung_up_on(1).await;
}

#[tokio::test]
async fn a_stream_in_a_format_we_do_not_know_flows_and_a_cut_in_it_breaks_the_connection() {
    let seen = CancellationToken::new();
    let a = Provider::start([Act::stream().send("data: 1\n\n").then(Step::Await(seen.clone())).then(Step::Drop)]).await;
    let proxy = Setup::new(&a.url).start().await;
    let mut body = proxy.open("GET /shop/events", &[], "").await.into_body();
    assert_eq!(body.frame().await.unwrap().unwrap().into_data().unwrap(), "data: 1\n\n");
    seen.cancel();
    assert!(soon("the body breaks", body.collect()).await.is_err());
    assert_eq!(a.count(), 1);
}

#[tokio::test]
async fn head_and_empty_responses_keep_their_shape() {
    let acts = ["HTTP/1.1 200 OK\r\ncontent-length: 12\r\n\r\n", "HTTP/1.1 204 No Content\r\n\r\n"];
    let a = Provider::start(acts.map(Act::raw)).await;
    let proxy = Setup::new(&a.url).start().await;
    assert_eq!(proxy.send("HEAD /shop/file", &[], "").await.header("content-length"), "12");
    assert_eq!(proxy.send("DELETE /shop/file", &[], "").await.status, 204);
}

#[tokio::test]
async fn a_gemini_upload_finds_its_route_after_the_sdk_drops_the_prefix() {
    let a =
        Provider::start([Act::reply_with(200, "x-goog-upload-url: http://g.test/upload/files?id=1\r\n", "{}")]).await;
    let proxy = Setup::new(&a.url).start().await;
    for route in ["gemini", "google"] {
        let started = proxy.send(&format!("POST /{route}/upload/files"), &[], "{}").await;
        let path = started.header("x-goog-upload-url").trim_start_matches("http://g.test");
        proxy.send(&format!("POST {path}"), &[], "bytes").await;
        assert_eq!(a.seen(a.count() - 1).line, "POST /upload/files?id=1");
        assert_eq!(proxy.reports(a.count()).await.last().unwrap()["operation"], route);
    }
}

#[cfg(unix)]
async fn terminate(proxy: &Proxy) {
    use nix::sys::signal::{Signal, kill};
    kill(nix::unistd::Pid::from_raw(proxy.child.id().unwrap().cast_signed()), Signal::SIGTERM).unwrap();
    proxy.until("it stops listening", async || tokio::net::TcpStream::connect(&proxy.address).await.is_err()).await;
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_lets_calls_in_progress_finish_and_does_not_wait_for_idle_connections() {
    let (api, go) = (Api::Chat, CancellationToken::new());
    let stream = Act::stream().send(api.text("Hel")).then(Step::Await(go.clone())).send(api.closing()).end();
    let a = Provider::start([stream, Act::reply(200, api.answer()).after(&go)]).await;
    let mut proxy = Setup::new(&a.url).server("drain = '1h'").start().await;
    let _idle = proxy.write("").await;
    let streaming = proxy.open_stream(api).await;
    let mut waiting = proxy.begin(&api.line(false), "", &api.request(false, "")).await;
    a.has_seen(2).await;
    terminate(&proxy).await;
    go.cancel();
    assert_eq!(Answer::of(streaming).await.text, api.text("Hel") + &api.closing());
    read_until(&mut waiting, api.answer()).await;
    assert!(soon("it exits", proxy.child.wait()).await.unwrap().success());
}

#[cfg(unix)]
#[tokio::test]
async fn a_stream_that_outlasts_the_drain_ends_with_an_error() {
    let api = Api::Messages;
    let a = Provider::start([Act::stream().send(api.text("Hel")).then(Step::Hang)]).await;
    let proxy = Setup::new(&a.url).server("drain = '50ms'").start().await;
    let streaming = proxy.open_stream(api).await;
    terminate(&proxy).await;
    let text = Answer::of(streaming).await.text;
    assert!(api.raised_by(text.strip_prefix(&api.text("Hel")).unwrap()).contains("shutting down"));
}
