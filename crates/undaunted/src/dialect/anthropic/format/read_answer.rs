//! From a Message, or the events of one, to the neutral form.

use crate::dialect::conversation::answer::{Answer, Kind};
use crate::dialect::conversation::format::{Read, foreign_content, stop_of};
use crate::dialect::json::Json;
use crate::dialect::rules::{cut_short, finish_reason, no_answer};

pub(super) fn read(message: Json<'_>, answer: &mut Answer) -> Read {
    if !message.get("content").is_list() {
        return Err(no_answer());
    }
    read_message(message, answer)
}

pub(super) fn read_event(event: Json<'_>, answer: &mut Answer) -> Read {
    let [kind, index, message, block, delta, usage] =
        event.fields(["type", "index", "message", "content_block", "delta", "usage"]);
    match kind.name() {
        "message_start" => read_message(message, answer)?,
        "content_block_start" => read_block(index.raw(), block, answer)?,
        "content_block_delta" => {
            let [text, thinking, arguments] = delta.fields(["text", "thinking", "partial_json"]);
            answer.add(Kind::Reasoning, thinking.text_or_empty());
            answer.add(Kind::Text, text.text_or_empty());
            answer.add_arguments(index.raw(), arguments);
        }
        "content_block_stop" => answer.is_thinking = false,
        "message_delta" => read_ending(delta.get("stop_reason"), usage, answer)?,
        "message_stop" if answer.stop.is_none() => return Err(cut_short()),
        "message_stop" => answer.is_over = true,
        _ => {}
    }
    Ok(())
}

fn read_message(message: Json<'_>, answer: &mut Answer) -> Read {
    let [model, content, reason, usage] = message.fields(["model", "content", "stop_reason", "usage"]);
    answer.set_model(model);
    content.items().try_for_each(|block| read_block("", block, answer))?;
    read_ending(reason, usage, answer)
}

fn read_block(index: &str, block: Json<'_>, answer: &mut Answer) -> Read {
    let [kind, text, thinking, id, name, input] = block.fields(["type", "text", "thinking", "id", "name", "input"]);
    match kind.name() {
        "text" => answer.add(Kind::Text, text.text_or_empty()),
        "thinking" | "redacted_thinking" => {
            answer.add(Kind::Reasoning, thinking.text_or_empty());
            answer.is_thinking = true;
        }
        "tool_use" => {
            answer.begin_call(index, id, name);
            answer.add_arguments(index, input);
        }
        _ => return Err(foreign_content()),
    }
    Ok(())
}

fn read_ending(reason: Json<'_>, usage: Json<'_>, answer: &mut Answer) -> Read {
    let [fresh, read, written, output, details] = usage.fields([
        "input_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
        "output_tokens",
        "output_tokens_details",
    ]);
    // A later count replaces an earlier one, and may leave any part out.
    let tokens = &mut answer.tokens;
    let earlier = tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_written);
    let latest = |count: Json<'_>, earlier: u64| count.count().unwrap_or(0).max(earlier);
    tokens.cache_read = latest(read, tokens.cache_read);
    tokens.cache_written = latest(written, tokens.cache_written);
    tokens.input = latest(fresh, earlier).saturating_add(tokens.cache_read).saturating_add(tokens.cache_written);
    tokens.output = latest(output, tokens.output);
    tokens.reasoning = latest(details.get("thinking_tokens"), tokens.reasoning);
    if reason.is_filled() {
        answer.stop = Some(stop_of(finish_reason(reason.name()))?);
    }
    Ok(())
}
