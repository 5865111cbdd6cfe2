//! From a chat completion, or a chunk of one, to the neutral form.

use crate::dialect::conversation::answer::{Answer, Kind, Stop};
use crate::dialect::conversation::format::{Read, foreign_content, stop_of};
use crate::dialect::json::Json;
use crate::dialect::openai::shared::read_tokens;
use crate::dialect::rules::{classify_error, finish_reason, no_answer};

const COUNTS: [&str; 4] = ["prompt_tokens", "prompt_tokens_details", "completion_tokens", "completion_tokens_details"];

pub(super) fn read(completion: Json<'_>, answer: &mut Answer) -> Read {
    let choice = completion.get("choices").items().next().unwrap_or_default();
    if choice.get("message").is_object() { read_event(completion, answer) } else { Err(no_answer()) }
}

pub(super) fn read_event(chunk: Json<'_>, answer: &mut Answer) -> Read {
    let [choices, model, usage] = chunk.fields(["choices", "model", "usage"]);
    answer.set_model(model);
    if usage.is_filled() {
        answer.tokens = read_tokens(usage, COUNTS);
    }
    let Some(choice) = choices.items().next() else {
        answer.is_over = answer.stop.is_some() && usage.is_filled();
        return Ok(());
    };
    let [delta, message, reason, error] = choice.fields(["delta", "message", "finish_reason", "error"]);
    if error.is_filled() {
        return Err(classify_error(error.raw().as_bytes()));
    }
    read_message(delta.or(message), delta.is_present(), answer)?;
    // Some servers put null in quotes.
    if reason.is_filled() && reason.name() != "null" {
        answer.stop = Some(stop_of(finish_reason(reason.name()))?);
    }
    Ok(())
}

fn read_message(message: Json<'_>, is_delta: bool, answer: &mut Answer) -> Read {
    let [reasoning, other_reasoning, content, refusal, calls, audio, images] =
        message.fields(["reasoning_content", "reasoning", "content", "refusal", "tool_calls", "audio", "images"]);
    if audio.is_filled() || images.is_filled() {
        return Err(foreign_content());
    }
    answer.add(Kind::Reasoning, reasoning.or(other_reasoning).text_or_empty());
    // Mistral gives a list of parts, with its reasoning among them.
    for part in content.items() {
        let [text, thinking] = part.fields(["text", "thinking"]);
        thinking.items().for_each(|part| answer.add(Kind::Reasoning, part.get("text").or(part).text_or_empty()));
        answer.add(Kind::Text, text.or(part).text_or_empty());
    }
    answer.add(Kind::Refusal, refusal.text_or_empty());
    for call in calls.items() {
        let [index, id, function] = call.fields(["index", "id", "function"]);
        let [name, arguments] = function.fields(["name", "arguments"]);
        let key = if is_delta { index.or(id).raw() } else { "" };
        if name.is_filled() && !id.is_filled() {
            answer.free_key_for_next_call(key, name, arguments);
        }
        if name.is_filled() {
            answer.begin_call(key, id, name);
        }
        answer.add_arguments(key, arguments);
        // Some servers give a finish reason after each call, so another call takes that back.
        answer.stop.take_if(|stop| *stop == Stop::Finished);
    }
    Ok(())
}
