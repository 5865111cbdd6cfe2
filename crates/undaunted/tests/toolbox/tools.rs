use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use undaunted::dialect::Dialect;
use undaunted::executor::Verdict;
use undaunted::store::Store;
use undaunted::toolbox::{Tool, ToolCall, Toolbox};
use undaunted::{Effect, Failure, Kind, Outcome, Policy, Settings};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Order {
    /// What to buy.
    item: String,
    #[schemars(range(min = 1))]
    count: u32,
    #[allow(dead_code, reason = "it is here to be validated")]
    from: Option<std::net::Ipv4Addr>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    item: String,
    cents: u32,
}

pub(crate) const ORDER: &str = r#"{"item": "tea", "count": 2}"#;

fn receipt(order: Order) -> Receipt {
    Receipt { item: order.item, cents: order.count * 300 }
}

/// A tool that loses its connection on its first `failures` runs, and a count of its runs.
pub(crate) fn buy(failures: u32) -> (Tool<Order, Receipt>, Arc<AtomicU32>) {
    let runs = Arc::new(AtomicU32::new(0));
    let counter = runs.clone();
    let tool = Tool::new("buy", "Buys things.", move |order: Order, _| {
        let fails = counter.fetch_add(1, SeqCst) < failures;
        async move { if fails { Err(Failure::new(Kind::Network).into()) } else { Ok(receipt(order)) } }
    });
    (tool, runs)
}

pub(crate) fn holding(tool: Tool<Order, Receipt>) -> Toolbox {
    Toolbox::new(Store::memory()).with(tool)
}

#[tokio::test(start_paused = true)]
async fn a_safe_tool_is_retried_and_gives_a_typed_value() {
    let result = holding(buy(2).0).call(ToolCall::new("buy", ORDER)).await;
    assert_eq!(result.value(), Some(Receipt { item: "tea".to_owned(), cents: 600 }));
    assert_eq!(result.content(), r#"{"item":"tea","cents":600}"#);
    assert_eq!(result.report().unwrap().attempt_count(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_tool_follows_its_own_policy_and_then_its_fallback() {
    let (tool, runs) = buy(u32::MAX);
    let policy = Policy::tool().with(&Settings::new().max_retries(1)).unwrap();
    let toolbox = holding(tool.policy(policy).fallback("corner shop", |order, _| async { Ok(receipt(order)) }));
    let result = toolbox.call(ToolCall::new("buy", ORDER)).await;
    assert_eq!(result.report().unwrap().target.as_deref(), Some("corner shop"));
    assert_eq!(runs.load(SeqCst), 2);
}

#[tokio::test]
async fn a_bad_call_runs_nothing_and_tells_the_model_what_to_correct() {
    let (tool, runs) = buy(0);
    let toolbox = holding(tool);
    let huge = json!({"item": "tea", "count": "9".repeat(100_000)}).to_string();
    for (name, arguments, complaint) in [
        ("buy", r#"{"item": "tea", "count": 0}"#, "at /count, 0 is less than the minimum of 1"),
        ("buy", r#"{"item": 7}"#, r#""count" is a required property"#),
        ("buy", r#"{"item": 7}"#, r#"at /item, 7 is not of type "string""#),
        ("buy", r#"{"item": "tea", "count": 1, "colour": 1}"#, "colour"),
        ("buy", r#"{"item": "tea", "count": 1, "from": "home"}"#, "IPv4"),
        ("buy", r#"{"item": "te"#, "not valid JSON"),
        ("buy", &huge, r#"is not of type "integer""#),
        ("sell", ORDER, "The tools are: buy"),
    ] {
        let result = toolbox.call(ToolCall::new(name, arguments)).await;
        let content = result.content();
        assert!(result.is_error() && result.report().is_none());
        assert!(content.contains(complaint) && content.len() < 500, "{content}");
    }
    assert_eq!(runs.load(SeqCst), 0);
}

#[test]
fn definitions_carry_the_schema_in_each_dialects_shape() {
    let toolbox = holding(buy(0).0);
    for (dialect, path) in [
        (Dialect::OpenAi, "/0/function/parameters"),
        (Dialect::Anthropic, "/0/input_schema"),
        (Dialect::Gemini, "/0/functionDeclarations/0/parametersJsonSchema"),
    ] {
        let definitions = toolbox.definitions(dialect);
        let schema = definitions.pointer(path).unwrap();
        assert_eq!(schema["required"], json!(["item", "count"]));
        assert_eq!(schema["properties"]["item"]["description"], "What to buy.");
    }
}

#[test]
#[should_panic(expected = "two tools named `buy`")]
fn a_name_cannot_be_used_twice() {
    let _ = holding(buy(0).0).with(buy(0).0);
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_not_repeated_even_if_the_model_asks_again() {
    let (tool, runs) = buy(1);
    let toolbox = holding(tool.effect(Effect::Write));
    let first = toolbox.call(ToolCall::new("buy", ORDER).with_id("1")).await;
    assert_eq!(first.report().unwrap().outcome, Outcome::Unknown);
    let second = toolbox.call(ToolCall::new("buy", ORDER).with_id("2")).await;
    assert!(second.is_error() && second.content().contains("unknown"), "{}", second.content());
    assert_eq!(runs.load(SeqCst), 1);

    assert!(!toolbox.call(ToolCall::new("buy", ORDER).with_scope("another conversation")).await.is_error());
}

#[tokio::test]
async fn a_write_replayed_under_its_id_gets_the_stored_value() {
    let (tool, runs) = buy(0);
    let toolbox = holding(tool.effect(Effect::Write));
    for (id, expected_runs) in [("1", 1), ("1", 1), ("2", 2)] {
        assert!(toolbox.call(ToolCall::new("buy", ORDER).with_id(id)).await.value::<Receipt>().is_some());
        assert_eq!(runs.load(SeqCst), expected_runs);
    }
}

#[tokio::test]
async fn verify_or_deduplication_settles_a_lost_reply() {
    let (tool, runs) = buy(1);
    let verified = holding(tool.verify(|order, _| async { Verdict::Happened(receipt(order)) }));
    assert!(verified.call(ToolCall::new("buy", ORDER)).await.value::<Receipt>().is_some());
    assert_eq!(runs.load(SeqCst), 1);

    let (tool, runs) = buy(1);
    assert!(holding(tool.deduplicated()).call(ToolCall::new("buy", ORDER)).await.value::<Receipt>().is_some());
    assert_eq!(runs.load(SeqCst), 2);
}
