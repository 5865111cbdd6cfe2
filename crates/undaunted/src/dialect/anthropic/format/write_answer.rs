//! From the neutral form to a Message, or the events of one.

use crate::dialect::conversation::answer::{Answer, Block, Kind, Stop, Tokens};
use crate::dialect::conversation::events::{Events, Position, Step};
use crate::dialect::conversation::format::{Read, malformed_call};
use crate::dialect::json::{Json, Out, Text, members, put};

pub(super) fn write(answer: &Answer, out: &mut Out) -> Read {
    put!(out, {"stop_reason": (stop_reason(answer)); |out| {
        write_head(answer, out);
        members!(out, "content": [|out| for (index, block) in answer.blocks.iter().enumerate() {
            match block.kind {
                Kind::Call => match block.arguments_object() {
                    Some(input) => write_block(answer, index, Text(&input), out),
                    // A tool must not run on half of its input.
                    None if answer.stop == Some(Stop::Length) => {}
                    None => return Err(malformed_call()),
                },
                _ => write_block(answer, index, Text(&block.text), out),
            }
        }]);
    }});
    Ok(())
}

pub(super) fn write_step(answer: &Answer, step: Step<'_>, events: &mut Events) {
    let mut send = |kind: &str, rest: &dyn Fn(&mut Out)| {
        events.send(Some(kind), |out| put!(out, {"type": kind; |out| rest(out)}));
    };
    let mut send_delta = |index: usize, kind: &str, key: &str, text: Text<'_>| {
        send("content_block_delta", &|out| {
            members!(out, "index": index, "delta": {"type": kind; |out| {
                out.key(Text(key));
                out.put(&text);
            }})
        });
    };
    match step {
        Step::Start => send("message_start", &|out| {
            members!(out, "message": {"content": [], "stop_reason": null; |out| write_head(answer, out)});
        }),
        Step::Open(index) => send("content_block_start", &|out| {
            members!(out, "index": index, "content_block": (|out| write_block(answer, index, Text(""), out)));
        }),
        Step::Delta(index, text) => match answer.blocks[index].kind {
            Kind::Reasoning => send_delta(index, "thinking_delta", "thinking", text),
            Kind::Text | Kind::Refusal => send_delta(index, "text_delta", "text", text),
            Kind::Call => send_delta(index, "input_json_delta", "partial_json", text),
        },
        Step::Close(index) => {
            if answer.blocks[index].kind == Kind::Reasoning {
                send_delta(index, "signature_delta", "signature", Text(&answer.block_id("sig", index)));
            }
            send("content_block_stop", &|out| members!(out, "index": index));
        }
        Step::End => {
            send("message_delta", &|out| {
                members!(out, "delta": {"stop_reason": (stop_reason(answer)), "stop_sequence": null});
                write_usage(answer.tokens, out);
            });
            send("message_stop", &|_| {});
        }
    }
}

pub(super) fn follow_event(event: Json<'_>, answer: &mut Answer, position: &mut Position) -> Option<()> {
    let [kind, block, delta] = event.fields(["type", "content_block", "delta"]);
    match kind.name() {
        "message_start" => position.is_started = true,
        "content_block_start" => {
            let kind = match block.get("type").name() {
                "text" => Kind::Text,
                "thinking" | "redacted_thinking" => Kind::Reasoning,
                _ => return None,
            };
            answer.blocks.push(Block::new(kind, block.get("text").name().into()));
        }
        "content_block_delta" => answer.blocks.last_mut()?.text.push_str(delta.get("text").name()),
        "content_block_stop" => {
            answer.blocks.last_mut()?.told_item = Some(String::new());
            position.block += 1;
        }
        "ping" => {}
        _ => return None,
    }
    Some(())
}

fn write_head(answer: &Answer, out: &mut Out) {
    members!(out,
        "id": (answer.id("msg")), "type": "message", "role": "assistant", "model": (Text(&answer.model)),
        "stop_sequence": null,
    );
    write_usage(answer.tokens, out);
}

/// With no `content`, this is the block as a stream opens it.
fn write_block(answer: &Answer, index: usize, content: Text<'_>, out: &mut Out) {
    let block = &answer.blocks[index];
    match block.kind {
        Kind::Text | Kind::Refusal => put!(out, {"type": "text", "text": content}),
        Kind::Reasoning => {
            let signature = if content.is_empty() { String::new() } else { answer.block_id("sig", index) };
            put!(out, {"type": "thinking", "thinking": content, "signature": signature});
        }
        Kind::Call => put!(out, {
            "type": "tool_use", "id": (answer.block_id("toolu", index)), "name": (Text(&block.name)),
            "input": (Json::written(content.0).or(Json::written("{}"))),
        }),
    }
}

fn write_usage(tokens: Tokens, out: &mut Out) {
    members!(out, "usage": {
        "input_tokens": (tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_written)),
        "cache_read_input_tokens": (tokens.cache_read),
        "cache_creation_input_tokens": (tokens.cache_written),
        "output_tokens": (tokens.output),
        "output_tokens_details": {"thinking_tokens": (tokens.reasoning)},
    });
}

fn stop_reason(answer: &Answer) -> &'static str {
    match answer.stop {
        Some(Stop::Length) => "max_tokens",
        Some(Stop::Blocked) => "refusal",
        _ if answer.has(Kind::Refusal) => "refusal",
        _ if answer.has(Kind::Call) => "tool_use",
        _ => "end_turn",
    }
}
