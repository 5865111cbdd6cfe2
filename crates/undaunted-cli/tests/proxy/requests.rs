//! What may fall back, be rewritten, be compacted or be sent twice.

use serde_json::{Value, json};

use crate::support::{APIS, Act, Api, Provider, Setup};

async fn failing_and_healthy() -> (Provider, Provider) {
    (Provider::start([Act::reply(500, "{}")]).await, Provider::start([Act::reply(200, "{}")]).await)
}

#[tokio::test]
async fn a_fallback_gets_its_own_model_and_every_other_byte_as_it_was() {
    for api in APIS {
        let (a, b) = failing_and_healthy().await;
        let proxy = Setup::new(&a.url).fallback(&format!("{}/base/", b.url), ", model = 'other'").start().await;
        let request = api.request(false, r#""n": 1.10, "metadata": {"model": "x"}, "#);
        proxy.send(&api.line(false), &[], &request).await;
        assert_eq!(b.seen(0).body, request.replace(r#""model":"m""#, r#""model":"other""#));
        assert_eq!(b.seen(0).line == "POST /base/v1beta/models/other:generateContent", api == Api::Gemini);
    }
}

#[tokio::test]
async fn embeddings_and_requests_that_name_stored_state_are_retried_but_never_moved_or_rewritten() {
    let requests = [
        ("POST /openai/embeddings".to_owned(), r#"{"model":"m","input":"a"}"#.to_owned()),
        ("POST /gemini/v1beta/models/m:embedContent".to_owned(), "{}".to_owned()),
        ("POST /anthropic/v1/messages/count_tokens".to_owned(), Api::Messages.request(false, "")),
        ("GET /openai/models".to_owned(), String::new()),
        (Api::Responses.line(false), Api::Responses.request(false, r#""previous_response_id":"r","#)),
        (Api::Gemini.line(false), Api::Gemini.request(false, r#""cachedContent":"c","#)),
        (
            Api::Messages.line(false),
            r#"{"model":"m","messages":[{"content":[{"source":{"file_id":"f"}}]}]}"#.to_owned(),
        ),
    ];
    let (a, b) = failing_and_healthy().await;
    let proxy = Setup::with_first(&a.url, ", model = 'other'").fallback(&b.url, "").start().await;
    for (index, (line, body)) in requests.iter().enumerate() {
        assert_eq!(proxy.send(line, &[], body).await.header("x-undaunted-attempts"), "3", "{line}");
        assert!(!format!("{:?}", a.seen(index * 3)).contains("other"));
    }
    assert_eq!(b.count(), 0);
}

#[tokio::test]
async fn a_write_that_may_have_happened_is_sent_once() {
    let requests = [
        (Api::Responses.line(false), Api::Responses.request(false, r#""background":true,"#)),
        (Api::Responses.line(false), Api::Responses.request(false, r#""conversation":"c","#)),
        (Api::Responses.line(true), Api::Responses.request(true, r#""tools":[{"type":"mcp"}],"#)),
        (Api::Messages.line(false), Api::Messages.request(false, r#""mcp_servers":[{}],"#)),
        (Api::Chat.line(false), "{not json".to_owned()),
        ("POST /openai/batches".to_owned(), "{}".to_owned()),
        ("POST /openai/threads/t/messages".to_owned(), "{}".to_owned()),
        ("POST /anthropic/v1/messages/batches".to_owned(), "{}".to_owned()),
        ("POST /gemini/v1beta/cachedContents".to_owned(), "{}".to_owned()),
        ("PATCH /shop/orders/1".to_owned(), "{}".to_owned()),
    ];
    let (a, b) = failing_and_healthy().await;
    let proxy = Setup::new(&a.url).fallback(&b.url, "").start().await;
    for (line, body) in &requests {
        let answer = proxy.send(line, &[], body).await;
        let told = ["x-undaunted-attempts", "x-should-retry", "x-undaunted-outcome"].map(|name| answer.header(name));
        assert_eq!((answer.status, told), (500, ["1", "false", "unknown"]), "{line} {body}");
    }
    assert_eq!((a.count(), b.count()), (requests.len(), 0));
}

#[tokio::test]
async fn a_write_that_was_refused_is_retried() {
    let a = Provider::start([Act::reply_with(429, "retry-after-ms: 5\r\n", "{}"), Act::reply(200, "{}")]).await;
    assert_eq!(Setup::new(&a.url).start().await.send("POST /openai/batches", &[], "{}").await.status, 200);
}

#[tokio::test]
async fn a_post_that_is_declared_safe_is_retried_and_falls_back() {
    let (a, b) = failing_and_healthy().await;
    let proxy = Setup::new(&a.url).fallback(&b.url, "").route("safe = ['/search*']").start().await;
    assert_eq!((proxy.send("POST /shop/search", &[], "{}").await.status, a.count()), (200, 3));
}

#[tokio::test]
async fn a_stored_thing_that_describes_an_error_is_not_one() {
    let failed = r#"{"object":"response","status":"failed","error":{"code":"server_error","message":"x"}}"#;
    let a = Provider::start([Act::reply(200, failed)]).await;
    assert_eq!(
        (Setup::new(&a.url).start().await.get("/openai/responses/r").await.text.as_str(), a.count()),
        (failed, 1)
    );
}

const TOO_LONG: &str = r#"{"error": {"code": "context_length_exceeded", "message": "prompt is too long"}}"#;

/// A task, twenty rounds of a tool call with its result, and a last question.
fn long_history(api: Api) -> String {
    let say = |text: &str| match api {
        Api::Gemini => json!({"role": "user", "parts": [{"text": text}]}),
        _ => json!({"role": "user", "content": text}),
    };
    let round = |number: u32| {
        let (id, result) = (format!("call-{number:02}"), "result ".repeat(50));
        match api {
            Api::Chat => [
                json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": "f", "arguments": "{}"}}]}),
                json!({"role": "tool", "tool_call_id": id, "content": result}),
            ],
            Api::Responses => [
                json!({"type": "function_call", "call_id": id, "name": "f", "arguments": "{}"}),
                json!({"type": "function_call_output", "call_id": id, "output": result}),
            ],
            Api::Messages => [
                json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "f", "input": {}}]}),
                json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]}),
            ],
            Api::Gemini => [
                json!({"role": "model", "parts": [{"functionCall": {"name": id}}]}),
                json!({"role": "user", "parts": [{"functionResponse": {"name": id, "response": {"text": result}}}]}),
            ],
        }
    };
    let history: Value =
        [say("the task")].into_iter().chain((0..20).flat_map(round)).chain([say("the last")]).collect();
    let key = match api {
        Api::Gemini => "contents",
        Api::Responses => "input",
        _ => "messages",
    };
    json!({key: history, "model": "m"}).to_string()
}

#[tokio::test]
async fn a_context_that_is_too_long_goes_to_a_further_target() {
    let (a, b) = (
        Provider::start([Act::reply(400, TOO_LONG)]).await,
        Provider::start([Act::reply(200, Api::Chat.answer())]).await,
    );
    let answer = Setup::new(&a.url).fallback(&b.url, "").start().await.ask(Api::Chat).await;
    assert_eq!((answer.status, answer.header("x-undaunted-compacted"), a.count()), (200, "", 1));
}

#[tokio::test]
async fn compaction_keeps_or_drops_each_tool_call_with_its_result_and_says_so() {
    for api in APIS {
        let a = Provider::start([Act::reply(400, TOO_LONG), Act::reply(200, api.answer())]).await;
        let proxy = Setup::with_first(&a.url, ", model = 'other'").route("on_overflow = 'compact'").start().await;
        let answer = proxy.send(&api.line(false), &[], &long_history(api)).await;
        assert_eq!((answer.status, answer.header("x-undaunted-compacted")), (200, "true"));
        assert_eq!(proxy.reports(1).await[0]["compacted"], true);
        let sent = a.seen(1);
        let mentions: Vec<_> = (0..20).map(|number| sent.body.matches(&format!("call-{number:02}")).count()).collect();
        assert!(mentions.iter().all(|count| matches!(count, 0 | 2)) && mentions[0] == 0, "{mentions:?}");
        assert!(["the task", "the last", "other"].iter().all(|kept| format!("{sent:?}").contains(kept)));
    }
}

#[tokio::test]
async fn a_fallback_gets_the_whole_history_when_the_primary_overflows_even_compacted() {
    for api in APIS {
        let a = Provider::start([Act::reply(400, TOO_LONG)]).await;
        let b = Provider::start([Act::reply(200, api.answer())]).await;
        let proxy = Setup::new(&a.url).fallback(&b.url, "").route("on_overflow = 'compact'").start().await;
        let answer = proxy.send(&api.line(false), &[], &long_history(api)).await;
        assert_eq!((answer.status, answer.header("x-undaunted-compacted")), (200, ""));
        assert!(a.seen(1).body.len() < a.seen(0).body.len() && b.seen(0).body == long_history(api));
        assert_eq!(proxy.reports(1).await[0].get("compacted"), None);
    }
}
