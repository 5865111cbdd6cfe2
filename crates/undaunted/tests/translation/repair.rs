use std::sync::Arc;

use serde_json::{Value, json};
use undaunted::dialect::Api::{self, Chat, Gemini, Messages, Responses};
use undaunted::dialect::translate::{self, Faults, LOST_CALL, Stored, UNKNOWN_OUTCOME, without_fallback_marks};

use crate::support::*;

fn repair(api: Api, request: Value, error: &str) -> Option<Value> {
    translate::repair(api, &bytes(&request), Faults::named_in(error)?, error).map(|body| parse(&body))
}

fn user(content: Value) -> Value {
    json!({"role": "user", "content": content})
}

fn assistant(content: Value) -> Value {
    json!({"role": "assistant", "content": content})
}

fn tool_use(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "pay", "input": {}})
}

fn tool_result(id: &str) -> Value {
    json!({"type": "tool_result", "tool_use_id": id, "content": "paid"})
}

fn thinking(signature: &str) -> Value {
    json!({"type": "thinking", "thinking": "Hmm.", "signature": signature})
}

const NO_RESULT: &str = "messages.1: `tool_use` ids were found without `tool_result` blocks immediately after";

#[test]
fn a_call_with_no_result_gets_an_unknown_one_and_a_late_result_is_moved() {
    let asking = [user(json!("Pay.")), assistant(json!([tool_use("a"), tool_use("b")]))];
    let messages = json!([asking[0], asking[1], user(json!("Well?")), user(json!([tool_result("b")]))]);
    let unknown = json!({"type": "tool_result", "tool_use_id": "a", "content": UNKNOWN_OUTCOME, "is_error": true});
    let mended =
        json!([asking[0], asking[1], user(json!([unknown, tool_result("b"), {"type": "text", "text": "Well?"}]))]);
    assert_eq!(repair(Messages, json!({"messages": messages}), NO_RESULT), Some(json!({"messages": mended})));
}

#[test]
fn a_result_with_no_call_becomes_text() {
    let request = json!({"messages": [{"role": "tool", "tool_call_id": "a", "content": "paid"}]});
    let mended = repair(Chat, request, "must be a response to a preceeding message with 'tool_calls'").unwrap();
    assert_eq!(mended["messages"], json!([user(json!(format!("{LOST_CALL}paid")))]));
}

#[test]
fn an_error_about_something_else_repairs_nothing() {
    let request = json!({"messages": [user(json!("Pay.")), assistant(json!([tool_use("a")]))]});
    assert_eq!(repair(Messages, request, "max_tokens: Field required"), None);
}

#[test]
fn empty_blocks_go_and_the_user_keeps_the_last_word() {
    let messages = json!([user(json!("Hi")), assistant(json!([{"type": "text", "text": " "}])), user(json!(""))]);
    let mended = repair(Messages, json!({"messages": messages}), "text content blocks must be non-empty").unwrap();
    assert_eq!(mended["messages"], json!([user(json!("Hi")), user(json!([{"type": "text", "text": "(empty)"}]))]));
}

#[test]
fn signed_thinking_goes_only_from_the_message_that_is_blamed() {
    let turn =
        |signature| [assistant(json!([thinking(signature), {"type": "text", "text": "Yes."}])), user(json!("So?"))];
    let kept = |signatures: [&'static str; 3]| {
        let messages = Vec::from_iter([user(json!("Hi"))].into_iter().chain(signatures.into_iter().flat_map(turn)));
        let error = "messages.3.content.0: Invalid `signature` in `thinking` block";
        let mended = repair(Messages, json!({"messages": messages}), error).unwrap();
        [1, 3, 5].map(|index| mended["messages"][index]["content"][0]["type"] == "thinking")
    };
    assert_eq!(kept(["a", "", "c"]), [true, false, true]);
    assert_eq!(kept(["a", "b", "c"]), [true, false, false]);
}

#[test]
fn reasoning_that_cannot_be_verified_goes_with_the_ids_that_refer_to_it() {
    let input = json!([
        {"type": "reasoning", "id": "rs_1"},
        {"type": "message", "id": "msg_1", "role": "assistant", "content": "Hi"},
    ]);
    let mended = repair(Responses, json!({"input": input}), r#"{"code": "invalid_encrypted_content"}"#).unwrap();
    assert_eq!(mended["input"], json!([{"type": "message", "role": "assistant", "content": "Hi"}]));

    let contents = json!([
        {"role": "model", "parts": [{"functionCall": {"name": "f"}, "thoughtSignature": "YmFk"}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {}}}]},
    ]);
    let mended = repair(Gemini, json!({"contents": contents}), "Corrupted thought signature.").unwrap();
    assert_eq!(mended["contents"][0]["parts"][0]["thoughtSignature"], "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=");
}

#[test]
fn a_stored_call_gets_its_result_and_the_results_of_other_stored_calls_stay() {
    let answered = json!({"type": "function_call_output", "call_id": "call_b", "output": "ok"});
    let request = json!({"previous_response_id": "resp_1", "input": [answered]});
    let mended = repair(Responses, request, "No tool output found for function call call_a.").unwrap();
    let unknown = json!({"type": "function_call_output", "call_id": "call_a", "output": UNKNOWN_OUTCOME});
    assert_eq!(mended["input"], json!([unknown, answered]));
}

#[test]
fn a_turn_that_a_fallback_began_is_finished_without_its_thinking() {
    let messages = |signature, id| {
        json!([
            user(json!("Pay.")),
            assistant(json!([thinking(signature), tool_use(id)])),
            user(json!([tool_result(id)]))
        ])
    };
    let request =
        |messages| bytes(&json!({"thinking": {"type": "enabled", "budget_tokens": 1024}, "messages": messages}));
    assert_eq!(without_fallback_marks(Messages, &request(messages("real", "toolu_1"))), None);
    let home =
        parse(&without_fallback_marks(Messages, &request(messages("sig_undaunted_1", "toolu_undaunted_1"))).unwrap());
    assert_eq!(
        (&home["thinking"], &home["messages"][1]["content"]),
        (&Value::Null, &json!([tool_use("toolu_undaunted_1")]))
    );
}

#[test]
fn a_response_of_ours_is_written_out_for_the_request_that_follows_it() {
    let item = json!({"type": "message", "id": "msg_1", "role": "assistant", "content": "Hello."});
    let response = bytes(&json!({"id": "resp_1", "output": [item]}));
    assert!(Stored::new(br#"{"input": "Hi", "store": false}"#, response.clone()).is_none());
    let stored = Arc::new(Stored::new(br#"{"input": "Hi"}"#, response).unwrap());
    let find = |id: &str| stored.ids().any(|own| own == id).then(|| stored.clone());
    let expand = |request: Value| Stored::expand(&bytes(&request), find).map(|body| parse(&body));
    let whole = json!({"input": [user(json!("Hi")), item, user(json!("More"))]});
    assert_eq!(expand(json!({"previous_response_id": "resp_1", "input": "More"})), Some(whole));
    assert_eq!(expand(json!({"input": [{"type": "item_reference", "id": "msg_1"}]})), Some(json!({"input": [item]})));
    assert_eq!(expand(json!({"previous_response_id": "resp_2", "input": "More"})), None);
}
