//! From the neutral form to a Chat Completions request.

use crate::dialect::conversation::content::{Content, MediaKind, Source, put_base64, put_joined};
use crate::dialect::conversation::names::{call_id, tool_name};
use crate::dialect::conversation::recipient::{Recipient, Setting};
use crate::dialect::conversation::request::{Output, Request};
use crate::dialect::conversation::turns::Turn;
use crate::dialect::conversation::untranslatable::{Result, refuse_if};
use crate::dialect::json::{Out, Text, members, put};
use crate::dialect::openai::shared;

const MAX_STOP_SEQUENCES: usize = 4;

pub(super) fn write(request: &Request<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    refuse_if(request.ends_in_prefill(), "a prefilled answer")?;
    refuse_if(request.stop.len() > MAX_STOP_SEQUENCES, "more than four stop sequences")?;
    put!(out, {"model": (to.model), "stream": (to.is_stream.then_some(true)), "stop": (request.stop); |out| {
        write_settings(request, to, out)?;
        write_tools(request, to, out)?;
        members!(out, "messages": [|out| {
            if matches!(request.output, Output::AnyJson) {
                put!(out, {"role": "system", "content": (shared::ASKS_FOR_JSON)});
            }
            request.turns.iter().try_for_each(|turn| write_turn(&turn, to, out))?;
        }]);
    }});
    Ok(())
}

fn write_settings(request: &Request<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    let (sampling, takes) = (&request.sampling, shared::reasons(to.model) != Some(true));
    let effort = shared::write_tuning(request, to, out);
    members!(out,
        "reasoning_effort": effort,
        "seed": (to.sample("seed", sampling.seed, true)),
        "frequency_penalty": (to.sample("frequency_penalty", sampling.frequency_penalty, takes)),
        "presence_penalty": (to.sample("presence_penalty", sampling.presence_penalty, takes)),
    );
    if let Some(cap) = to.cap(request.max_tokens) {
        out.key(Text(if to.tries(Setting::NewCapName) { "max_completion_tokens" } else { "max_tokens" }));
        out.put(&cap);
    }
    if to.is_stream && to.tries(Setting::StreamUsage) {
        members!(out, "stream_options": {"include_usage": true});
    }
    match &request.output {
        Output::Text => {}
        Output::AnyJson => members!(out, "response_format": {"type": "json_object"}),
        output => members!(out, "response_format": {
            "type": "json_schema", "json_schema": { |out| shared::write_schema(output, to, out)?},
        }),
    }
    Ok(())
}

fn write_tools(request: &Request<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    if !request.tools.is_empty() {
        members!(out, "tools": [|out| for tool in &request.tools {
            put!(out, {"type": "function", "function": { |out| shared::write_function(tool, to, out)?}});
        }]);
        shared::write_choice(
            request.choice,
            out,
            |name, out| put!(out, {"type": "function", "function": {"name": name}}),
        );
    }
    Ok(())
}

fn write_turn(turn: &Turn<'_, '_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    put!(out, {
        "role": (shared::role(turn.speaker)),
        "content": (|out| shared::write_content(turn, write_part, out)?),
        "tool_calls": (|out| if !turn.calls.is_empty() {
            put!(out, [|out| for call in turn.calls {
                put!(out, {"id": (call_id(call, to.model)), "type": "function", "function": {
                    "name": (tool_name(call.name)), "arguments": (|out| call.put_arguments_as_text(out)),
                }});
            }]);
        }),
    });
    for call in turn.calls {
        put!(out, {
            "role": "tool", "tool_call_id": (call_id(call, to.model)),
            "content": (|out| put_joined(out, shared::result_prefix(call), &call.result, "\\n")),
        });
    }
    // A tool's message holds only text.
    for call in turn.calls.iter().filter(|call| call.result.iter().any(|content| content.as_media().is_some())) {
        to.note("moved a tool's images and files into a message of their own");
        put!(out, {"role": "user", "content": [|out| {
            let introduction = format!("The tool call {} also returned this:", call_id(call, to.model).0);
            put!(out, {"type": "text", "text": introduction});
            call.result.iter().filter(|it| it.as_media().is_some()).try_for_each(|media| write_part(media, out))?;
        }]});
    }
    Ok(())
}

fn write_part(content: &Content<'_>, out: &mut Out) -> Result {
    let Some(media) = content.as_media() else {
        put!(out, {"type": "text", "text": (|out| content.put_text(out))});
        return Ok(());
    };
    match (media.kind, media.source) {
        (MediaKind::Image, _) => put!(out, {"type": "image_url", "image_url": {"url": (|out| media.put_url(out))}}),
        (_, Source::Url(_)) => return Err(media.refused()),
        (MediaKind::Pdf, _) => put!(out, {"type": "file", "file": {
            "filename": (media.name.unwrap_or(Text("document.pdf"))), "file_data": (|out| media.put_url(out)),
        }}),
        (MediaKind::Audio, Source::Base64(data)) => put!(out, {"type": "input_audio", "input_audio": {
            "format": (media.mime.trim_start_matches("audio/")), "data": (|out| put_base64(out, "", data)),
        }}),
    }
    Ok(())
}
