use proptest::prelude::*;
use serde_json::{Value, json};
use undaunted::dialect::history::{Entry, Role, keep};
use undaunted::dialect::{Budget, Dialect, estimate_tokens};

use crate::properties::seeded;

const SMALLEST: Budget = Budget::Tokens(0);

fn say(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

fn chat_step(id: &str) -> Vec<Value> {
    let result = |id: String| json!({"role": "tool", "tool_call_id": id, "content": "x".repeat(400)});
    let calls = json!([{"id": format!("{id}1")}, {"id": format!("{id}2")}]);
    vec![json!({"role": "assistant", "tool_calls": calls}), result(format!("{id}1")), result(format!("{id}2"))]
}

/// Compacts `[head, step a, step b, step c]` under `key`, and expects only the head and step c back.
#[track_caller]
fn check_keeps_the_last_step(dialect: Dialect, key: &str, head: &[Value], step: impl Fn(&str) -> Vec<Value>) {
    let request = json!({key: ([head, &step("a"), &step("b"), &step("c")].concat())});
    let compacted = dialect.compact(request.to_string().as_bytes(), SMALLEST).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&compacted).unwrap(), json!({key: ([head, &step("c")].concat())}));
}

#[test]
fn the_instructions_the_request_and_the_latest_step_stay_in_every_dialect() {
    let head = [say("system", "Be brief."), say("user", "Go.")];
    check_keeps_the_last_step(Dialect::OpenAi, "messages", &head, chat_step);
    check_keeps_the_last_step(Dialect::OpenAi, "input", &head, |id| {
        vec![
            json!({"type": "reasoning", "id": format!("rs_{id}")}),
            json!({"type": "function_call", "call_id": id}),
            json!({"type": "function_call_output", "call_id": id}),
        ]
    });
    check_keeps_the_last_step(Dialect::Anthropic, "messages", &head[1..], |id| {
        vec![
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": id}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id}]}),
        ]
    });
    check_keeps_the_last_step(Dialect::Gemini, "contents", &[json!({"parts": [{"text": "Go."}]})], |name| {
        vec![
            json!({"role": "model", "parts": [{"functionCall": {"name": name}, "thoughtSignature": "s"}]}),
            json!({"role": "user", "parts": [{"functionResponse": {"name": name}}]}),
        ]
    });
}

#[test]
fn the_latest_request_stays_however_many_steps_follow_it() {
    let requests = [say("user", "One."), say("assistant", "Done."), say("user", "Two.")];
    let mut messages = [&requests[..], &chat_step("a"), &chat_step("b")].concat();
    assert!(Dialect::OpenAi.compact_messages(&mut messages, Budget::Overflow));
    assert_eq!(messages, [&requests[..], &chat_step("b")].concat());
}

#[test]
fn the_answer_before_the_latest_request_goes_when_nothing_else_can() {
    let mut messages = vec![say("user", "One."), say("assistant", &"x".repeat(900)), say("user", "Two.")];
    assert!(Dialect::OpenAi.compact_messages(&mut messages, Budget::Overflow));
    assert_eq!(messages, [say("user", "One."), say("user", "Two.")]);
    assert!(!Dialect::OpenAi.compact_messages(&mut messages, Budget::Overflow));
}

#[test]
fn anthropics_thinking_after_the_cut_is_dropped() {
    let thought =
        |text| json!({"role": "assistant", "content": [{"type": "thinking"}, {"type": "text", "text": text}]});
    let long = say("user", &"x".repeat(900));
    let mut messages = vec![say("user", "One."), thought("a"), long, thought("b"), say("user", "Three.")];
    assert!(Dialect::Anthropic.compact_messages(&mut messages, Budget::Overflow));
    assert_eq!(messages[1], json!({"role": "assistant", "content": [{"type": "text", "text": "b"}]}));
}

#[test]
fn the_rest_of_a_request_keeps_its_bytes() {
    let request = |messages| format!(r#"{{ "seed": 18446744073709551616000, "messages": [{messages}], "t": 1.10 }}"#);
    let (first, last) = (r#"{"role":"user", "content":"\u00e9"}"#, r#"{"role":"user"}"#);
    let long = request(format!(r#"{first}, {{"role":"assistant"}}, {last}"#));
    let compacted = Dialect::OpenAi.compact(long.as_bytes(), SMALLEST).unwrap();
    assert_eq!(String::from_utf8(compacted).unwrap(), request(format!("{first},{last}")));
}

#[test]
fn a_budget_covers_the_tools_too() {
    let messages: Vec<Value> = [vec![say("user", "Go.")], chat_step("a"), chat_step("b"), chat_step("c")].concat();
    let request = json!({"tools": ["t".repeat(4000)], "messages": messages});
    let (body, size) = (request.to_string().into_bytes(), estimate_tokens(&request));
    assert_eq!(Dialect::OpenAi.compact(&body, Budget::Tokens(size)), None);
    let compacted = Dialect::OpenAi.compact(&body, Budget::Tokens(size - 1)).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&compacted).unwrap()["messages"].as_array().unwrap().len(), 7);
}

#[test]
fn a_request_with_no_history_is_left_alone() {
    for request in [r#"{"input": ["a", "b", "c"]}"#, r#"{"input": "text"}"#, r#"{"messages": []}"#, "[]", "{"] {
        assert_eq!(Dialect::OpenAi.compact(request.as_bytes(), SMALLEST), None, "{request}");
    }
}

#[test]
fn an_image_is_not_counted_by_its_bytes() {
    assert!(estimate_tokens(&json!({"url": format!("data:image/png;base64,{}", "A".repeat(1 << 20))})) < 2000);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn in_any_history_a_call_and_its_result_share_their_fate(
        shape in prop::collection::vec((0..4usize, 0..100u64, any::<prop::sample::Index>()), 0..40),
        limit in 0..2000u64,
    ) {
        let role = |index: usize| [Role::System, Role::User, Role::Assistant, Role::Tool][shape[index].0];
        let call_of = |index: usize| {
            let calls: Vec<usize> = (0..index).filter(|&earlier| role(earlier) == Role::Assistant).collect();
            (role(index) == Role::Tool && !calls.is_empty()).then(|| *shape[index].2.get(&calls))
        };
        let entry = |index: usize| {
            let result = call_of(index).map(|call| call.to_string());
            Entry::new(role(index), shape[index].1).with_calls([index.to_string()]).with_results(result)
        };
        let kept = keep(&(0..shape.len()).map(entry).collect::<Vec<_>>(), Budget::Tokens(limit));

        let requests: Vec<usize> = (0..shape.len()).filter(|&index| role(index) == Role::User).collect();
        for index in 0..shape.len() {
            let is_outer_request = [requests.first(), requests.last()].contains(&Some(&index));
            if role(index) == Role::System || is_outer_request || index + 1 == shape.len() {
                prop_assert!(kept.contains(&index));
            }
            if let Some(call) = call_of(index) {
                prop_assert_eq!(kept.contains(&call), kept.contains(&index));
            }
        }
    }
}

#[test]
fn an_item_that_is_no_turn_stays_when_the_turns_around_it_go() {
    let removal = json!({"type": "tool_removal", "tool": {"type": "tool_reference", "name": "pay"}});
    for (dialect, item) in [
        (Dialect::OpenAi, json!({"type": "configuration_update", "tools": {"remove": [{"name": "pay"}]}})),
        (Dialect::OpenAi, json!({"type": "never_heard_of_it"})),
        (Dialect::Anthropic, json!({"role": "system", "content": [removal]})),
        (Dialect::Anthropic, json!({"role": "user", "content": [removal]})),
    ] {
        let turn = [say("assistant", "Done."), say("user", "More.")];
        let mut messages = [&turn[1..], &turn, std::slice::from_ref(&item), &turn, &turn].concat();
        assert!(dialect.compact_messages(&mut messages, SMALLEST));
        assert!(messages.contains(&item), "{item}");
    }
}
