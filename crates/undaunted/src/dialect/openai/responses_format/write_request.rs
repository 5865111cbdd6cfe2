//! From the neutral form to a Responses request.

use crate::dialect::conversation::content::{Content, MediaKind, Source, put_joined};
use crate::dialect::conversation::names::{call_id, tool_name};
use crate::dialect::conversation::recipient::Recipient;
use crate::dialect::conversation::request::{Output, Request};
use crate::dialect::conversation::turns::{Speaker, Turn};
use crate::dialect::conversation::untranslatable::{Result, refuse_if};
use crate::dialect::json::{Out, Text, members, put};
use crate::dialect::openai::shared;

/// The API refuses a smaller cap.
const MIN_CAP: u64 = 16;

pub(super) fn write(request: &Request<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    refuse_if(request.ends_in_prefill(), "a prefilled answer")?;
    refuse_if(!request.stop.is_empty(), "stop sequences")?;
    let mut turns = request.turns.iter().peekable();
    let instructions = turns.next_if(|turn| turn.speaker == Speaker::System);
    put!(out, {
        "model": (to.model),
        "stream": (to.is_stream.then_some(true)),
        // No other API keeps a conversation unasked.
        "store": false,
        "instructions": (|out| instructions.iter().for_each(|turn| put_joined(out, "", turn.content, "\\n\\n")));
        |out| {
            write_settings(request, to, out)?;
            write_tools(request, to, out)?;
            members!(out, "input": [|out| {
                if matches!(request.output, Output::AnyJson) {
                    put!(out, {"role": "system", "content": (shared::ASKS_FOR_JSON)});
                }
                turns.try_for_each(|turn| write_turn(&turn, to.model, out))?;
            }]);
        }
    });
    Ok(())
}

fn write_settings(request: &Request<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    let cap = to.cap(request.max_tokens);
    if cap.is_some_and(|cap| cap < MIN_CAP) {
        to.note("raised the output cap to 16");
    }
    members!(out, "max_output_tokens": (cap.map(|cap| cap.max(MIN_CAP))));
    if let Some(effort) = shared::write_tuning(request, to, out) {
        members!(out, "reasoning": {"effort": effort, "summary": (request.shows_reasoning.then_some("auto"))});
    }
    to.sample("seed", request.sampling.seed, false);
    to.sample("frequency_penalty", request.sampling.frequency_penalty, false);
    to.sample("presence_penalty", request.sampling.presence_penalty, false);
    match &request.output {
        Output::Text => {}
        Output::AnyJson => members!(out, "text": {"format": {"type": "json_object"}}),
        output => {
            members!(out, "text": {"format": {"type": "json_schema"; |out| shared::write_schema(output, to, out)?}})
        }
    }
    Ok(())
}

fn write_tools(request: &Request<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    if !request.tools.is_empty() {
        members!(out, "tools": [|out| for tool in &request.tools {
            put!(out, {"type": "function"; |out| shared::write_function(tool, to, out)?});
        }]);
        shared::write_choice(request.choice, out, |name, out| put!(out, {"type": "function", "name": name}));
    }
    Ok(())
}

fn write_turn(turn: &Turn<'_, '_>, model: &str, out: &mut Out) -> Result {
    if !turn.content.is_empty() {
        put!(out, {
            "type": "message", "role": (shared::role(turn.speaker)),
            "content": (|out| shared::write_content(turn, write_part, out)?),
        });
    }
    for call in turn.calls {
        put!(out, {
            "type": "function_call", "call_id": (call_id(call, model)), "name": (tool_name(call.name)),
            "arguments": (|out| call.put_arguments_as_text(out)),
        });
    }
    for call in turn.calls {
        let write_text = |out: &mut Out| put_joined(out, shared::result_prefix(call), &call.result, "\\n");
        let mut media = call.result.iter().filter(|content| content.as_media().is_some()).peekable();
        let id = call_id(call, model);
        put!(out, {"type": "function_call_output", "call_id": id, "output": (|out| match media.peek() {
            None => write_text(out),
            Some(_) => put!(out, [|out| {
                put!(out, {"type": "input_text", "text": (|out| write_text(out))});
                media.try_for_each(|media| write_part(media, out))?;
            }]),
        })});
    }
    Ok(())
}

fn write_part(content: &Content<'_>, out: &mut Out) -> Result {
    let Some(media) = content.as_media() else {
        put!(out, {"type": "input_text", "text": (|out| content.put_text(out))});
        return Ok(());
    };
    match (media.kind, media.source) {
        (MediaKind::Audio, _) => return Err(media.refused()),
        (MediaKind::Image, _) => {
            put!(out, {"type": "input_image", "detail": "auto", "image_url": (|out| media.put_url(out))});
        }
        (MediaKind::Pdf, Source::Url(url)) => put!(out, {"type": "input_file", "file_url": url}),
        (MediaKind::Pdf, Source::Base64(_)) => put!(out, {
            "type": "input_file", "filename": (media.name.unwrap_or(Text("document.pdf"))),
            "file_data": (|out| media.put_url(out)),
        }),
    }
    Ok(())
}
