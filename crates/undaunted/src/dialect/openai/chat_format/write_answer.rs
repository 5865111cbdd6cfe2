//! From the neutral form to a chat completion, or the chunks of one.

use crate::dialect::conversation::answer::{Answer, Kind, Stop};
use crate::dialect::conversation::events::{Events, Position, Step};
use crate::dialect::conversation::format::Read;
use crate::dialect::json::{Json, Out, Text, members, put};

pub(super) fn write(answer: &Answer, out: &mut Out) -> Read {
    let write_all = |kind: Kind, out: &mut Out| match answer.has(kind) {
        true => out.string(|all| all.extend(answer.blocks.iter().filter(|it| it.kind == kind).map(|it| &*it.text))),
        false => put!(out, null),
    };
    put!(out, {
        |out| {
            write_head(answer, "chat.completion", out);
            let reason = finish_reason(answer);
            members!(out, "choices": [{"index": 0, "finish_reason": reason, "logprobs": null, "message": {
                "role": "assistant",
                "content": (|out| match answer.blocks.is_empty() {
                    // A message with neither content nor calls would be refused on the way back.
                    true => out.put(""),
                    false => write_all(Kind::Text, out),
                }),
                "refusal": (|out| write_all(Kind::Refusal, out)),
                "tool_calls": (|out| if answer.has(Kind::Call) {
                    put!(out, [|out| for (index, call) in answer.calls() {
                        put!(out, { |out| write_call(answer, index, call.arguments(), out)});
                    }]);
                }),
            }}]);
            write_usage(answer, out);
        }
    });
    Ok(())
}

pub(super) fn write_step(answer: &Answer, step: Step<'_>, events: &mut Events) {
    let number = |index: usize| answer.calls().take_while(|(earlier, _)| *earlier < index).count();
    let mut send = |reason: Option<&str>, delta: &dyn Fn(&mut Out)| {
        events.send(None, |out| {
            put!(out, {
                |out| {
                    write_head(answer, "chat.completion.chunk", out);
                    members!(out, "choices": [{
                        "index": 0, "delta": { |out| delta(out)},
                        "finish_reason": (|out| if reason.is_some() { out.put(&reason) } else { put!(out, null) }),
                    }]);
                }
            });
        });
    };
    match step {
        Step::Start => send(None, &|out| members!(out, "role": "assistant", "content": "")),
        Step::Open(index) if answer.blocks[index].kind == Kind::Call => send(None, &|out| {
            members!(out, "tool_calls": [{"index": (number(index)); |out| write_call(answer, index, Text(""), out)}]);
        }),
        Step::Delta(index, text) => send(None, &|out| match answer.blocks[index].kind {
            Kind::Call => members!(out, "tool_calls": [{"index": (number(index)), "function": {"arguments": text}}]),
            Kind::Refusal => members!(out, "refusal": text),
            Kind::Text => members!(out, "content": text),
            Kind::Reasoning => {}
        }),
        Step::Open(_) | Step::Close(_) => {}
        Step::End => {
            send(Some(finish_reason(answer)), &|_| {});
            if answer.streams_usage {
                events.send(None, |out| {
                    put!(out, {"choices": []; |out| {
                        write_head(answer, "chat.completion.chunk", out);
                        write_usage(answer, out);
                    }});
                });
            }
            events.send(None, |out| out.raw("[DONE]"));
        }
    }
}

pub(super) fn follow_event(chunk: Json<'_>, answer: &mut Answer, position: &mut Position) -> Option<()> {
    let [id, created, model, choices] = chunk.fields(["id", "created", "model", "choices"]);
    for choice in choices.items() {
        let [index, delta, reason, logprobs] = choice.fields(["index", "delta", "finish_reason", "logprobs"]);
        let [content, calls, old_call, refusal, audio] =
            delta.fields(["content", "tool_calls", "function_call", "refusal", "audio"]);
        let has_more = [index, reason, logprobs, calls, old_call, refusal, audio].iter().any(|it| it.is_filled());
        (!has_more && !content.is_list()).then_some(())?;
        answer.add_told(content.text_or_empty());
        if !std::mem::replace(&mut position.is_started, true) {
            answer.set_model(model);
            answer.created = created.count().unwrap_or(answer.created);
            answer.told_id = id.text().map(|id| id.0.into());
        }
    }
    Some(())
}

fn write_head(answer: &Answer, object: &str, out: &mut Out) {
    members!(out,
        "id": (answer.id("chatcmpl")), "object": object, "created": (answer.created), "model": (Text(&answer.model)),
    );
}

fn write_call(answer: &Answer, index: usize, arguments: Text<'_>, out: &mut Out) {
    members!(out,
        "id": (answer.block_id("call", index)), "type": "function",
        "function": {"name": (Text(&answer.blocks[index].name)), "arguments": arguments},
    );
}

fn write_usage(Answer { tokens, .. }: &Answer, out: &mut Out) {
    members!(out, "usage": {
        "prompt_tokens": (tokens.input),
        "completion_tokens": (tokens.output),
        "total_tokens": (tokens.total()),
        "prompt_tokens_details": {"cached_tokens": (tokens.cache_read), "cache_write_tokens": (tokens.cache_written)},
        "completion_tokens_details": {"reasoning_tokens": (tokens.reasoning)},
    });
}

fn finish_reason(answer: &Answer) -> &'static str {
    match answer.stop {
        Some(Stop::Length) => "length",
        Some(Stop::Blocked) => "content_filter",
        _ if answer.has(Kind::Call) => "tool_calls",
        _ => "stop",
    }
}
