//! From the neutral form to a Response, or the events of one. Each block is an item, with at most one part.

use crate::dialect::conversation::answer::{Answer, Block, Kind, Stop};
use crate::dialect::conversation::events::{Events, Position, Step};
use crate::dialect::conversation::format::Read;
use crate::dialect::json::{Json, Out, Text, members, put};

pub(super) fn write(answer: &Answer, out: &mut Out) -> Read {
    write_response(answer, true, out);
    Ok(())
}

pub(super) fn write_step(answer: &Answer, step: Step<'_>, events: &mut Events) {
    let mut send = |kind: &str, rest: &dyn Fn(&mut Out)| {
        let (kind, number) = (format!("response.{kind}"), events.sequence);
        events.send(Some(&kind), |out| put!(out, {"type": kind, "sequence_number": number; |out| rest(out)}));
    };
    let (Step::Open(index) | Step::Delta(index, _) | Step::Close(index)) = step else {
        let is_over = matches!(step, Step::End);
        let kinds = if is_over { &[status(answer)][..] } else { &["created", "in_progress"] };
        return kinds.iter().for_each(|kind| {
            send(kind, &|out| members!(out, "response": (|out| write_response(answer, is_over, out))));
        });
    };
    let block = &answer.blocks[index];
    let (part, place, content, key) = match block.kind {
        Kind::Text => ("content_part", "content_index", "output_text", "text"),
        Kind::Refusal => ("content_part", "content_index", "refusal", "refusal"),
        Kind::Reasoning => ("reasoning_summary_part", "summary_index", "reasoning_summary_text", "text"),
        Kind::Call => ("", "", "function_call_arguments", "arguments"),
    };
    let write_place = |out: &mut Out| {
        members!(out, "item_id": (item_id(answer, index)), "output_index": index);
        if !place.is_empty() {
            out.member(Text(place), Json::written("0"));
        }
    };
    let with_text = |key: &str, text: Text<'_>, out: &mut Out| {
        write_place(out);
        out.key(Text(key));
        out.put(&text);
        members!(out, "logprobs": ((block.kind == Kind::Text).then_some(Json::written("[]"))));
    };
    let with_part = |text: Text<'_>, out: &mut Out| {
        write_place(out);
        members!(out, "part": (|out| write_part(block.kind, text, out)));
    };
    let with_item = |is_done: bool, out: &mut Out| {
        members!(out, "output_index": index, "item": (|out| write_item(answer, index, is_done, out)));
    };
    match step {
        Step::Delta(_, text) => send(&format!("{content}.delta"), &|out| with_text("delta", text, out)),
        Step::Open(_) => {
            send("output_item.added", &|out| with_item(false, out));
            if !part.is_empty() {
                send(&format!("{part}.added"), &|out| with_part(Text(""), out));
            }
        }
        _ => {
            send(&format!("{content}.done"), &|out| with_text(key, whole_text(block), out));
            if !part.is_empty() {
                send(&format!("{part}.done"), &|out| with_part(whole_text(block), out));
            }
            send("output_item.done", &|out| with_item(true, out));
        }
    }
}

pub(super) fn follow_event(event: Json<'_>, answer: &mut Answer, position: &mut Position) -> Option<()> {
    let [kind, response, item, delta, part, number] =
        event.fields(["type", "response", "item", "delta", "content_index", "sequence_number"]);
    position.sequence = position.sequence.max(number.count().map_or(0, |number| number.saturating_add(1)));
    match kind.name().trim_start_matches("response.") {
        "created" => {
            let [id, model, created] = response.fields(["id", "model", "created_at"]);
            answer.set_model(model);
            answer.created = created.count().unwrap_or(answer.created);
            (answer.told_id, position.is_started) = (Some(id.name().into()), true);
        }
        "output_item.added" => {
            let kind = match item.get("type").name() {
                "message" => Kind::Text,
                "reasoning" => Kind::Reasoning,
                _ => return None,
            };
            answer.blocks.push(Block::new(kind, String::new()));
            answer.blocks.last_mut()?.told_id = Some(item.get("id").name().into());
        }
        "output_text.delta" if !part.is_filled() => answer.blocks.last_mut()?.text.push_str(delta.name()),
        "output_item.done" => {
            answer.blocks.last_mut()?.told_item = Some(item.compact().collect());
            position.block += 1;
        }
        "content_part.added" | "content_part.done" | "output_text.done" if !part.is_filled() => {}
        kind if matches!(kind, "in_progress" | "queued" | "keepalive") || kind.starts_with("reasoning") => {}
        _ => return None,
    }
    Some(())
}

fn write_response(answer: &Answer, is_over: bool, out: &mut Out) {
    let tokens = answer.tokens;
    put!(out, {
        "id": (answer.id("resp")), "object": "response", "created_at": (answer.created), "model": (Text(&answer.model)),
        "status": (if is_over { status(answer) } else { "in_progress" }), "error": null,
        "incomplete_details": (|out| match answer.stop.filter(|_| is_over) {
            Some(Stop::Length) => put!(out, {"reason": "max_output_tokens"}),
            Some(Stop::Blocked) => put!(out, {"reason": "content_filter"}),
            _ => put!(out, null),
        }),
        "output": [|out| (0..answer.blocks.len()).filter(|_| is_over).for_each(|it| write_item(answer, it, true, out))],
        "usage": (|out| match is_over {
            false => put!(out, null),
            true => put!(out, {
                "input_tokens": (tokens.input), "output_tokens": (tokens.output), "total_tokens": (tokens.total()),
                "input_tokens_details": {
                    "cached_tokens": (tokens.cache_read), "cache_write_tokens": (tokens.cache_written),
                },
                "output_tokens_details": {"reasoning_tokens": (tokens.reasoning)},
            }),
        });
        |out| out.raw(&answer.echo)
    });
}

fn write_item(answer: &Answer, index: usize, is_done: bool, out: &mut Out) {
    let block = &answer.blocks[index];
    if let Some(item) = &block.told_item {
        return out.raw(item);
    }
    let is_cut = index + 1 == answer.blocks.len() && status(answer) == "incomplete";
    let status = [["in_progress"; 2], ["completed", "incomplete"]][usize::from(is_done)][usize::from(is_cut)];
    let text = if is_done { whole_text(block) } else { Text("") };
    let write_parts = |out: &mut Out| {
        put!(
            out,
            [|out| if is_done {
                write_part(block.kind, text, out)
            }]
        )
    };
    put!(out, {"id": (item_id(answer, index)); |out| match block.kind {
        Kind::Reasoning => members!(out, "type": "reasoning", "summary": (|out| write_parts(out))),
        Kind::Text | Kind::Refusal => members!(out,
            "type": "message", "role": "assistant", "status": status, "content": (|out| write_parts(out)),
        ),
        Kind::Call => members!(out,
            "type": "function_call", "status": status, "call_id": (answer.block_id("call", index)),
            "name": (Text(&block.name)), "arguments": text,
        ),
    }});
}

fn write_part(kind: Kind, text: Text<'_>, out: &mut Out) {
    match kind {
        Kind::Reasoning => put!(out, {"type": "summary_text", "text": text}),
        Kind::Refusal => put!(out, {"type": "refusal", "refusal": text}),
        _ => put!(out, {"type": "output_text", "text": text, "annotations": [], "logprobs": []}),
    }
}

fn whole_text(block: &Block) -> Text<'_> {
    if block.kind == Kind::Call { block.arguments() } else { Text(&block.text) }
}

fn item_id(answer: &Answer, index: usize) -> String {
    let prefix = match answer.blocks[index].kind {
        Kind::Reasoning => "rs",
        Kind::Text | Kind::Refusal => "msg",
        Kind::Call => "fc",
    };
    answer.blocks[index].told_id.clone().unwrap_or_else(|| answer.block_id(prefix, index))
}

fn status(answer: &Answer) -> &'static str {
    if matches!(answer.stop, Some(Stop::Length | Stop::Blocked)) { "incomplete" } else { "completed" }
}
