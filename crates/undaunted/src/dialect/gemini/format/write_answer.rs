//! From the neutral form to a `generateContent` response, or the chunks of one.

use super::signature::EXCUSED;
use crate::dialect::conversation::answer::{Answer, Kind, Stop};
use crate::dialect::conversation::events::{Events, Position, Step};
use crate::dialect::conversation::format::Read;
use crate::dialect::json::{Json, Out, Text, members, put};

pub(super) fn write(answer: &Answer, out: &mut Out) -> Read {
    write_response(answer, true, out, |out| {
        answer.blocks.iter().for_each(|block| write_text(block.kind, Text(&block.text), out));
    });
    Ok(())
}

/// Calls come whole, and together in the last chunk: a client keeps each chunk as a turn, and Gemini wants parallel
/// calls back in one.
pub(super) fn write_step(answer: &Answer, step: Step<'_>, events: &mut Events) {
    match step {
        Step::Delta(index, text) if answer.blocks[index].kind != Kind::Call => events.send(None, |out| {
            write_response(answer, false, out, |out| write_text(answer.blocks[index].kind, text, out));
        }),
        Step::End => events.send(None, |out| write_response(answer, true, out, |_| {})),
        _ => {}
    }
}

pub(super) fn follow_event(chunk: Json<'_>, answer: &mut Answer, _: &mut Position) -> Option<()> {
    let [candidates, id, model] = chunk.fields(["candidates", "response_id", "model_version"]);
    answer.set_model(model);
    answer.told_id = answer.told_id.take().or_else(|| id.text().map(|id| id.0.into()));
    for candidate in candidates.items() {
        let [content, reason, index] = candidate.fields(["content", "finish_reason", "index"]);
        (!reason.is_filled() && !index.is_filled()).then_some(())?;
        for part in content.get("parts").items().filter(|part| !part.get("thought").is_filled()) {
            answer.add_told(part.get("text").text()?);
        }
    }
    Some(())
}

fn write_text(kind: Kind, text: Text<'_>, out: &mut Out) {
    if kind != Kind::Call {
        put!(out, {"text": text, "thought": ((kind == Kind::Reasoning).then_some(true))});
    }
}

fn write_response(answer: &Answer, is_last: bool, out: &mut Out, write_texts: impl FnOnce(&mut Out)) {
    let calls = answer.calls().map(|(_, call)| Some((Text(&call.name), call.arguments_object()?)));
    let calls: Option<Vec<_>> = if is_last { calls.collect() } else { Some(Vec::new()) };
    let reason = match answer.stop {
        Some(Stop::Length) => "MAX_TOKENS",
        Some(Stop::Blocked) => "SAFETY",
        _ if answer.has(Kind::Refusal) => "SAFETY",
        _ if calls.is_none() => "MALFORMED_FUNCTION_CALL",
        _ => "STOP",
    };
    put!(out, {
        "candidates": [{"index": 0, "finishReason": (is_last.then_some(reason)), "content": {
            "role": "model",
            "parts": [|out| {
                write_texts(out);
                for (index, (name, arguments)) in calls.iter().flatten().enumerate() {
                    put!(out, {
                        "functionCall": {"name": name, "args": (Json::written(arguments))},
                        "thoughtSignature": ((index == 0).then_some(EXCUSED)),
                    });
                }
                // Google's SDK forgets a whole turn if one chunk of it has no part.
                if out.0.ends_with('[') {
                    put!(out, {"text": ""});
                }
            }],
        }}],
        "modelVersion": (Text(&answer.model)),
        "responseId": (answer.id("response"));
        |out| if is_last { write_usage(answer, out) }
    });
}

fn write_usage(Answer { tokens, .. }: &Answer, out: &mut Out) {
    let unless_zero = |count: u64| (count > 0).then_some(count);
    members!(out, "usageMetadata": {
        "promptTokenCount": (tokens.input),
        "cachedContentTokenCount": (unless_zero(tokens.cache_read)),
        "candidatesTokenCount": (tokens.output.saturating_sub(tokens.reasoning)),
        "thoughtsTokenCount": (unless_zero(tokens.reasoning)),
        "totalTokenCount": (tokens.total()),
    });
}
