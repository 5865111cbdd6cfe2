//! From a `generateContent` response, or a chunk of one, to the neutral form.

use crate::dialect::conversation::answer::{Answer, Kind, Stop, Tokens};
use crate::dialect::conversation::format::{Read, foreign_content, stop_of};
use crate::dialect::json::Json;
use crate::dialect::rules::{finish_reason, no_answer};

pub(super) fn read(response: Json<'_>, answer: &mut Answer) -> Read {
    let marks = response.fields(["candidates", "prompt_feedback", "usage_metadata"]);
    if marks.iter().any(|mark| mark.is_present()) { read_event(response, answer) } else { Err(no_answer()) }
}

pub(super) fn read_event(chunk: Json<'_>, answer: &mut Answer) -> Read {
    let [candidates, feedback, usage, model] =
        chunk.fields(["candidates", "prompt_feedback", "usage_metadata", "model_version"]);
    answer.set_model(model);
    let [content, reason] = candidates.items().next().unwrap_or_default().fields(["content", "finish_reason"]);
    for part in content.get("parts").items() {
        let [text, is_thought, call, inline, file, code] =
            part.fields(["text", "thought", "function_call", "inline_data", "file_data", "executable_code"]);
        if inline.or(file).or(code).is_present() {
            return Err(foreign_content());
        }
        answer.add(if is_thought.is_filled() { Kind::Reasoning } else { Kind::Text }, text.text_or_empty());
        if call.is_present() {
            answer.begin_call("", Json::default(), call.get("name"));
            answer.add_arguments("", call.get("args"));
        }
    }
    let [input, of_tools, cache_read, output, reasoning] = usage
        .fields([
            "prompt_token_count",
            "tool_use_prompt_token_count",
            "cached_content_token_count",
            "candidates_token_count",
            "thoughts_token_count",
        ])
        .map(|count| count.count().unwrap_or(0));
    let (input, output) = (input.saturating_add(of_tools), output.saturating_add(reasoning));
    if usage.is_present() {
        answer.tokens = Tokens { input, cache_read, cache_written: 0, output, reasoning };
    }
    let block_reason = feedback.get("block_reason");
    if block_reason.is_filled() && !block_reason.name().ends_with("UNSPECIFIED") {
        answer.stop = Some(Stop::Blocked);
    } else if reason.is_filled() && reason.name() != "FINISH_REASON_UNSPECIFIED" {
        answer.stop = Some(stop_of(finish_reason(reason.name()))?);
    }
    // Nothing marks the end of a stream, and the usage may come after the finish reason.
    answer.is_over = answer.stop.is_some() && output > 0;
    Ok(())
}
