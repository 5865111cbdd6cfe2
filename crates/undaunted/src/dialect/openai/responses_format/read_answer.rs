//! From a Response, or the events of one, to the neutral form.

use crate::dialect::conversation::answer::{Answer, Kind, Stop};
use crate::dialect::conversation::format::{Read, foreign_content, stop_of};
use crate::dialect::json::{Json, Text};
use crate::dialect::openai::shared::read_tokens;
use crate::dialect::rules::{cut_short, finish_reason, no_answer};

const COUNTS: [&str; 4] = ["input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details"];

pub(super) fn read(response: Json<'_>, answer: &mut Answer) -> Read {
    if response.get("output").is_list() { read_response(response, answer) } else { Err(no_answer()) }
}

/// Some servers leave out `output_index`, so a call is known by its item's id.
pub(super) fn read_event(event: Json<'_>, answer: &mut Answer) -> Read {
    let [kind, response, item, item_id, delta] = event.fields(["type", "response", "item", "item_id", "delta"]);
    match kind.name().strip_prefix("response.").unwrap_or_default() {
        "created" => answer.set_model(response.get("model")),
        "output_item.added" | "output_item.done" => match item.get("type").name() {
            "reasoning" => answer.is_thinking = kind.name().ends_with("added"),
            "message" => {}
            _ => read_call(item, kind.name().ends_with("done"), answer)?,
        },
        "output_text.delta" => answer.add(Kind::Text, delta.text_or_empty()),
        "refusal.delta" => answer.add(Kind::Refusal, delta.text_or_empty()),
        "reasoning_summary_text.delta" | "reasoning_text.delta" => answer.add(Kind::Reasoning, delta.text_or_empty()),
        "reasoning_summary_part.added" if answer.has(Kind::Reasoning) => answer.add(Kind::Reasoning, Text("\\n\\n")),
        "function_call_arguments.delta" => answer.add_arguments(item_id.name(), delta),
        "completed" | "incomplete" => read_response(response, answer)?,
        "cancelled" => return Err(cut_short()),
        _ => {}
    }
    Ok(())
}

/// Reads the ending, and whatever no delta has brought.
fn read_response(response: Json<'_>, answer: &mut Answer) -> Read {
    let [model, output, status, details, usage] =
        response.fields(["model", "output", "status", "incomplete_details", "usage"]);
    answer.set_model(model);
    let (has_text, has_calls) = (answer.has(Kind::Text) || answer.has(Kind::Refusal), answer.has(Kind::Call));
    let is_whole = answer.blocks.is_empty();
    for item in output.items() {
        let [kind, content, summary] = item.fields(["type", "content", "summary"]);
        match kind.name() {
            "message" => content.items().filter(|_| !has_text).for_each(|part| {
                answer.add(Kind::Text, part.get("text").text_or_empty());
                answer.add(Kind::Refusal, part.get("refusal").text_or_empty());
            }),
            "reasoning" => (summary.items().chain(content.items()).filter(|_| is_whole))
                .for_each(|part| answer.add(Kind::Reasoning, part.get("text").text_or_empty())),
            _ if has_calls => {}
            _ => read_call(item, true, answer)?,
        }
    }
    answer.tokens = read_tokens(usage, COUNTS);
    answer.stop = Some(match (status.name(), finish_reason(details.get("reason").name())) {
        ("queued" | "in_progress" | "cancelled", _) => return Err(cut_short()),
        ("failed", _) => return Err(no_answer()),
        ("incomplete", None) => Stop::Length,
        (_, failure) => stop_of(failure)?,
    });
    answer.is_over = true;
    Ok(())
}

fn read_call(item: Json<'_>, is_done: bool, answer: &mut Answer) -> Read {
    let [kind, id, call_id, name, arguments] = item.fields(["type", "id", "call_id", "name", "arguments"]);
    if kind.name() != "function_call" {
        return Err(foreign_content());
    }
    let key = id.or(call_id).name();
    answer.begin_call(key, call_id, name);
    if is_done && answer.call_mut(key).is_some_and(|call| call.text.is_empty()) {
        answer.add_arguments(key, arguments);
    }
    Ok(())
}
