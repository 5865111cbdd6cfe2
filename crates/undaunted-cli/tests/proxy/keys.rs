//! Whose key goes where.

use crate::support::{APIS, Act, Api, Provider, Setup};

const KEYS: [(&str, &str); 6] = [
    ("authorization", "Bearer secret-1"),
    ("x-api-key", "secret-2"),
    ("x-goog-api-key", "secret-3"),
    ("cookie", "session=secret-4"),
    ("x-anything", "secret-5"),
    ("anthropic-version", "2023-06-01"),
];

fn with_key_in_query(line: String) -> String {
    let separator = if line.contains('?') { '&' } else { '?' };
    format!("{line}{separator}key=secret-6&%6bey=secret-7")
}

#[tokio::test]
async fn a_callers_key_reaches_the_first_origin_and_no_other() {
    for api in APIS {
        let (a, b) = (Provider::start([Act::reply(503, "{}")]).await, Provider::start([Act::reply(503, "{}")]).await);
        let c = Provider::start([Act::stream().send(api.hello()).end()]).await;
        let setup = Setup::new(&a.url).fallback(&b.url, "").fallback(&c.url, ", api_key_env = 'OWN_KEY'");
        let proxy = setup.start().await;
        assert_eq!(proxy.send(&with_key_in_query(api.line(true)), &KEYS, &api.request(true, "")).await.status, 200);
        assert_eq!(format!("{:?}", a.seen(0)).matches("secret-").count(), 7);
        for seen in [b.seen(0), c.seen(0)] {
            assert!(!format!("{seen:?}").contains("secret"), "{seen:?}");
            assert_eq!(seen.headers["anthropic-version"], "2023-06-01");
            assert_eq!(seen.line.ends_with("?alt=sse"), api == Api::Gemini);
        }
        let (name, value) = match api {
            Api::Messages => ("x-api-key", "own-key"),
            Api::Gemini => ("x-goog-api-key", "own-key"),
            _ => ("authorization", "Bearer own-key"),
        };
        assert_eq!(c.seen(0).headers[name], value);

        let told = [
            proxy.file("log"),
            proxy.file("reports.jsonl"),
            proxy.get("/metrics").await.text,
            proxy.get("/status").await.text,
        ];
        assert!(["secret", "own-key", "a prompt"].iter().all(|word| !told.concat().contains(word)), "{told:?}");
    }
}

#[tokio::test]
async fn a_fallback_at_the_same_origin_gets_the_callers_key() {
    let a =
        Provider::start([Act::reply(404, r#"{"error": {"code": "model_not_found"}}"#), Act::reply(200, "{}")]).await;
    let proxy = Setup::new(&a.url).fallback(&a.url, ", model = 'small'").start().await;
    proxy.send(&Api::Chat.line(false), &KEYS, &Api::Chat.request(false, "")).await;
    assert_eq!(a.seen(1).headers["authorization"], "Bearer secret-1");
}

#[tokio::test]
async fn an_ordinary_apis_fallback_gets_the_query_without_its_credentials() {
    let (a, b) = (Provider::start([Act::reply(503, "")]).await, Provider::start([Act::reply(200, "")]).await);
    let proxy = Setup::new(&a.url).fallback(&b.url, "").start().await;
    proxy.get("/shop/find?q=a%26b&API_KEY=1&access_token=2&pageToken=3").await;
    assert_eq!(b.seen(0).line, "GET /find?q=a%26b&pageToken=3");
}

#[tokio::test]
async fn a_redirect_is_never_followed_and_is_withheld_if_the_client_would_carry_its_key_away() {
    let elsewhere = Provider::start([Act::reply(200, "{}")]).await;
    let location = format!("{}/take", elsewhere.url);
    let a = Provider::start([Act::reply_with(307, &format!("location: {location}\r\n"), "")]).await;
    let proxy = Setup::new(&a.url).start().await;
    let kept = proxy.send("GET /openai/files/f/content", &KEYS[..1], "").await;
    assert_eq!((kept.status, kept.header("location")), (307, location.as_str()));
    let withheld = proxy.send(&Api::Messages.line(false), &KEYS[1..2], &Api::Messages.request(false, "")).await;
    assert_eq!((withheld.header("location"), withheld.header("x-undaunted-location")), ("", location.as_str()));
    assert_eq!(elsewhere.count(), 0);
}

#[tokio::test]
async fn a_redirect_within_the_target_leads_back_through_the_route() {
    let a = Provider::start([Act::reply_with(308, "location: /v1/models/?page=2\r\n", "")]).await;
    let answer = Setup::new(&format!("{}/v1", a.url)).start().await.get("/openai/models").await;
    assert_eq!(answer.header("location"), "/openai/models/?page=2");
}

#[tokio::test]
async fn one_keys_rate_limit_on_one_model_holds_up_no_other_key_or_model() {
    let a = Provider::deciding(|_, seen| match seen.headers["x-api-key"] == "one" && seen.body.contains("\"m\"") {
        true => Act::reply_with(429, "retry-after: 3600\r\n", "{}"),
        false => Act::reply(200, Api::Messages.answer()),
    })
    .await;
    let proxy = Setup::new(&a.url).start().await;
    let ask = async |key, model| {
        let request = format!(r#"{{"model": "{model}"}}"#);
        proxy.send(&Api::Messages.line(false), &[("x-api-key", key)], &request).await
    };
    // One refusal binds only its own call. It takes a few to pause the gate.
    proxy.until("the gate refuses", async || ask("one", "m").await.header("x-undaunted-attempts") == "0").await;
    assert_eq!(
        [ask("one", "m").await, ask("two", "m").await, ask("one", "n").await].map(|it| it.status),
        [429, 200, 200]
    );
    assert_eq!(proxy.get("/status").await.json()["gates"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn headers_that_choose_an_account_stay_off_a_fallback_with_another_key_at_the_same_origin() {
    let accounts = ["anthropic-workspace-id", "anthropic-user-profile-id", "openai-project", "x-goog-user-project"];
    for (callers_key, is_kept) in [("theirs", false), ("own-key", true)] {
        let a = Provider::start([Act::reply(503, "{}")]).await;
        let proxy = Setup::new(&a.url).fallback(&a.url, ", model = 'n', api_key_env = 'OWN_KEY'").start().await;
        let headers = [&accounts.map(|name| (name, "1"))[..], &[("x-api-key", callers_key), ("x-trace", "1")]].concat();
        proxy.send(&Api::Messages.line(false), &headers, &Api::Messages.request(false, "")).await;
        let (first, last) = (a.seen(0).headers, a.seen(a.count() - 1).headers);
        assert!(
            accounts.iter().all(|name| first.contains_key(*name) && last.contains_key(*name) == is_kept),
            "{last:?}"
        );
        assert!(last["x-api-key"] == "own-key" && last.contains_key("x-trace"));
    }
}

#[tokio::test]
async fn a_gate_has_the_name_that_every_front_gives_it_wherever_the_key_travels() {
    let a = Provider::start([Act::reply(200, Api::Gemini.answer())]).await;
    let (proxy, line) = (Setup::new(&a.url).start().await, Api::Gemini.line(false));
    proxy.send(&line, &[("authorization", "Bearer k")], "{}").await;
    proxy.send(&line, &[("x-goog-api-key", "k")], "{}").await;
    proxy.send(&format!("{line}?key=k"), &[], "{}").await;
    let gates = &proxy.get("/status").await.json()["gates"];
    assert!(gates[0]["name"] == undaunted::gate::model_gate_name(&a.url, "m", ["k"]) && gates[1].is_null(), "{gates}");
}

#[tokio::test]
async fn requests_on_one_connection_each_go_to_the_gate_of_their_own_key_and_model() {
    let a = Provider::start([Act::reply(200, Api::Chat.answer())]).await;
    let proxy = Setup::new(&a.url).start().await;
    let request = |(key, model)| {
        let head = format!("{} HTTP/1.1\r\nhost: localhost\r\napi-key: {key}", Api::Chat.line(false));
        format!("{head}\r\ncontent-length: 13\r\n\r\n{{\"model\":\"{model}\"}}")
    };
    let _socket = proxy.write(&[("1", "m"), ("1", "m"), ("2", "m"), ("2", "n")].map(request).concat()).await;
    proxy.reports(4).await;
    assert_eq!(proxy.get("/status").await.json()["gates"].as_array().unwrap().len(), 3);
}
