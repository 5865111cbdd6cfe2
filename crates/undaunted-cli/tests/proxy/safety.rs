//! Who is let in, and where a path can lead.

use crate::support::{Act, Api, Provider, Setup, read_until};

const TOKEN: &str = "the-proxy-token-0123456789";

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused() {
    let a = Provider::start([Act::reply(200, "{}")]).await;
    let proxy = Setup::new(&a.url).server("allowed_hosts = ['agents.test']").start().await;
    let foreign = [
        ("host", "other.test"),
        ("host", "localhost.other.test"),
        ("host", "127.0.0.1.other.test:8642"),
        ("origin", "https://other.test"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
    ];
    for header in foreign {
        for path in ["/openai/models", "/metrics", "/status", "/healthz"] {
            assert_eq!(proxy.send(&format!("GET {path}"), &[header], "").await.status, 403, "{header:?} {path}");
        }
    }
    assert_eq!(a.count(), 0);
    for header in
        [("host", "LOCALHOST:1"), ("host", "[::1]:1"), ("host", "agents.test"), ("origin", "http://localhost:3000")]
    {
        assert_eq!(proxy.send("GET /openai/models", &[header], "").await.status, 200, "{header:?}");
    }
}

#[tokio::test]
async fn a_token_is_required_once_set_and_never_forwarded() {
    let a = Provider::start([Act::reply(200, "{}")]).await;
    let proxy = Setup::new(&a.url).server("token_env = 'TOKEN'").start().await;
    for (path, status) in [("/openai/models", 401), ("/metrics", 401), ("/status", 401), ("/healthz", 200)] {
        assert_eq!(proxy.send(&format!("GET {path}"), &[("x-undaunted-token", "guess")], "").await.status, status);
    }
    let bearer = format!("Bearer {TOKEN}");
    for (index, header) in
        [("x-undaunted-token", TOKEN), ("authorization", &bearer), ("x-api-key", TOKEN)].iter().enumerate()
    {
        assert_eq!(proxy.send("GET /openai/models", &[*header, ("host", "agents.test")], "").await.status, 200);
        assert!(!format!("{:?}", a.seen(index)).contains(TOKEN));
    }
}

#[tokio::test]
async fn a_redirect_is_withheld_if_the_client_would_carry_the_token_away() {
    let elsewhere = Provider::start([Act::default()]).await;
    let a = Provider::start([Act::reply_with(307, &format!("location: {}/\r\n", elsewhere.url), "")]).await;
    let proxy = Setup::new(&a.url).server("token_env = 'TOKEN'").start().await;
    for (name, is_withheld) in [("x-undaunted-token", true), ("x-api-key", true), ("authorization", false)] {
        let answer = proxy.send("GET /openai/models", &[(name, TOKEN)], "").await;
        assert_eq!((answer.status, answer.header("location").is_empty()), (307, is_withheld), "{name}");
    }
}

#[tokio::test]
async fn an_address_that_is_not_loopback_is_refused_without_a_token() {
    let (a, folder) = (Provider::start([Act::default()]).await, tempfile::tempdir().unwrap());
    let output = Setup::new(&a.url).command(&folder).args(["--listen", "0.0.0.0:0"]).output().await.unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("token_env"));
}

#[tokio::test]
async fn no_path_escapes_its_route() {
    let a = Provider::start([Act::reply(200, "{}")]).await;
    let proxy = Setup::new(&format!("{}/v1", a.url)).start().await;
    for path in ["/openai/../admin", "/openai/%2e%2e/admin", "/openai/..%2Fadmin", "/openai/a/..;/..;/admin"] {
        assert_eq!(proxy.get(path).await.status, 400, "{path}");
    }
    for path in ["//", "/openaix/models", "//openai/models", "/v1/chat/completions"] {
        let answer = proxy.get(path).await;
        assert_eq!(answer.status, 404, "{path}");
        assert!(Api::Chat.message_of(&answer.json()).contains("/anthropic"));
    }
    assert_eq!(a.count(), 0);
    proxy.get("/openai//@x/a%2Fb?q=../c").await;
    assert_eq!(a.seen(0).line, "GET /v1//@x/a%2Fb?q=../c");
}

#[tokio::test]
async fn it_cannot_be_used_as_a_forward_proxy() {
    let (a, other) = (Provider::start([Act::reply(200, "{}")]).await, Provider::start([Act::default()]).await);
    let proxy = Setup::new(&a.url).start().await;
    let mut connect = proxy.begin(&format!("CONNECT {}", other.url.trim_start_matches("http://")), "", "").await;
    assert!(read_until(&mut connect, "\r\n").await.starts_with("HTTP/1.1 4"));
    let mut absolute = proxy.begin(&format!("GET {}/openai/models", other.url), "", "").await;
    read_until(&mut absolute, "\r\n").await;
    assert_eq!((a.count(), other.count()), (1, 0));
}

#[tokio::test]
async fn headers_of_one_connection_stop_at_the_proxy() {
    let a = Provider::start([Act::reply_with(200, "connection: x-theirs\r\nx-theirs: 1\r\n", "{}")]).await;
    let headers = [("connection", "x-ours"), ("x-ours", "1"), ("proxy-authorization", "Basic x"), ("upgrade", "h2c")];
    let answer = Setup::new(&a.url).start().await.send("GET /openai/models", &headers, "").await;
    assert!(headers.iter().all(|(name, _)| !a.seen(0).headers.contains_key(*name)));
    assert_eq!((answer.header("x-theirs"), &a.seen(0).headers["host"]), ("", &a.url[7..].parse().unwrap()));
}
