//! From the neutral form to a Messages request.

use super::model;
use crate::dialect::conversation::alternation::{Alternation, Openings};
use crate::dialect::conversation::content::{Content, MediaKind, Source, put_base64, put_joined};
use crate::dialect::conversation::names::{call_id, tool_name};
use crate::dialect::conversation::recipient::{Recipient, SMALL_CAP, Setting};
use crate::dialect::conversation::request::{Choice, Output, Request, Tool};
use crate::dialect::conversation::schema::{Subset, write_as_object};
use crate::dialect::conversation::turns::{Speaker, Turn};
use crate::dialect::conversation::untranslatable::{Result, Untranslatable, refuse_if};
use crate::dialect::json::{Json, Out, Text, members, put};

const OPENINGS: Openings = Openings {
    user: r#"{"role":"user","content":["#,
    assistant: r#"{"role":"assistant","content":["#,
    prompt: r#"{"type":"text","text":"Continue."}"#,
};

const MIN_THINKING_BUDGET: u64 = 1024;

/// What structured outputs and strict tools enforce.
const ENFORCED: Subset = Subset { knows, closes_objects: true, has_bare_references: true };

fn knows(keyword: &str, value: Json<'_>) -> bool {
    const FORMATS: &[&str] =
        &["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];
    match keyword {
        "type" | "title" | "properties" | "required" | "additionalProperties" | "items" | "enum" | "const" => true,
        "anyOf" | "allOf" | "$ref" | "$defs" | "definitions" => true,
        "format" => FORMATS.contains(&value.name()),
        "minItems" => value.count() <= Some(1),
        _ => false,
    }
}

pub(super) fn write(request: &Request<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    let is_prefill = request.ends_in_prefill();
    refuse_if(is_prefill && !model::takes_prefill(to.model), "a prefilled answer")?;
    let cap = to.cap(request.max_tokens.or(Some(model::usual_cap(to.model)))).unwrap_or(SMALL_CAP);
    let has_system = request.turns.instructions().any(|text| !text.is_blank());
    put!(out, {
        "model": (to.model),
        "max_tokens": cap,
        "stream": (to.is_stream.then_some(true)),
        "system": (|out| if has_system { put_joined(out, "", request.turns.instructions(), "\\n\\n") }),
        "stop_sequences": (request.stop);
        |out| {
            write_tools(request, to, out)?;
            write_settings(request, cap, to, out)?;
            members!(out, "messages": [|out| {
                let mut messages = Alternation::new(&OPENINGS);
                request.turns.dialogue().try_for_each(|turn| write_turn(&turn, to.model, &mut messages, out))?;
                if is_prefill {
                    trim_last_text(out);
                }
                messages.finish(is_prefill, out);
            }]);
        }
    });
    if request.turns.has_late_instructions() {
        to.note("moved later instructions into the system prompt");
    }
    Ok(())
}

pub(super) fn write_message(is_assistants: bool, text: Text<'_>, out: &mut Out) {
    let role = if is_assistants { "assistant" } else { "user" };
    put!(out, {"role": role, "content": [{"type": "text", "text": text}]});
}

/// A prefill may not end in white space.
fn trim_last_text(out: &mut Out) {
    let Some(mut text) = out.0.strip_suffix("\"}") else { return };
    let is_escape = |before: &str| before.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
    loop {
        text = text.trim_end();
        match text.strip_suffix(['n', 'r', 't']).filter(|before| is_escape(before)) {
            Some(before) => text = &before[..before.len() - 1],
            None => break,
        }
    }
    out.0.truncate(text.len());
    out.0.push_str("\"}");
}

fn write_turn(turn: &Turn<'_, '_>, model: &str, messages: &mut Alternation, out: &mut Out) -> Result {
    if !turn.content.iter().all(Content::is_blank) {
        messages.enter(turn.speaker, out);
        match turn.speaker {
            Speaker::Assistant => put!(out, {"type": "text", "text": (|out| put_joined(out, "", turn.content, ""))}),
            _ => write_content(turn.content, out)?,
        }
    }
    for call in turn.calls {
        messages.enter(Speaker::Assistant, out);
        put!(out, {
            "type": "tool_use", "id": (call_id(call, model)), "name": (tool_name(call.name)),
            "input": (|out| call.put_arguments_as_object(out)),
        });
    }
    for call in turn.calls {
        messages.enter(Speaker::User, out);
        put!(out, {
            "type": "tool_result", "tool_use_id": (call_id(call, model)), "is_error": (call.is_error.then_some(true)),
            "content": (|out| match &*call.result {
                all if all.iter().all(Content::is_blank) => out.put(&call.is_error.then_some("The tool failed.")),
                [only] if only.as_media().is_none() => only.put_text(out),
                all => put!(out, [|out| write_content(all, out)?]),
            }),
        });
    }
    Ok(())
}

fn write_content(content: &[Content<'_>], out: &mut Out) -> Result {
    for content in content.iter().filter(|content| !content.is_blank()) {
        let Some(media) = content.as_media() else {
            put!(out, {"type": "text", "text": (|out| content.put_text(out))});
            continue;
        };
        let kind = match media.kind {
            MediaKind::Image => "image",
            MediaKind::Pdf => "document",
            MediaKind::Audio => return Err(media.refused()),
        };
        put!(out, {"type": kind, "source": (|out| match media.source {
            Source::Url(url) => put!(out, {"type": "url", "url": url}),
            Source::Base64(data) => {
                put!(out, {"type": "base64", "media_type": (media.mime), "data": (|out| put_base64(out, "", data))})
            }
        })});
    }
    Ok(())
}

fn write_tools(request: &Request<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    if request.tools.is_empty() {
        return Ok(());
    }
    members!(out, "tools": [|out| request.tools.iter().try_for_each(|tool| write_tool(tool, to, out))?]);
    let is_serial = request.is_one_call_at_a_time.then_some(true);
    let (kind, name, is_serial) = match request.choice {
        Choice::Auto if is_serial.is_none() => return Ok(()),
        Choice::Auto => ("auto", None, is_serial),
        Choice::None => ("none", None, None),
        Choice::Required => ("any", None, is_serial),
        Choice::Tool(name) => ("tool", Some(tool_name(name)), is_serial),
    };
    members!(out, "tool_choice": {"type": kind, "name": name, "disable_parallel_tool_use": is_serial});
    Ok(())
}

fn write_tool(tool: &Tool<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    let enforced = tool.schema.is_strict.then(|| ENFORCED.write(tool.schema.json())).transpose()?;
    let fits = enforced.as_ref().is_some_and(|(_, fit)| !fit.is_loosened && !fit.has_open_object);
    let enforced = to.tune(Setting::StrictTools, "strict", enforced, fits);
    let schema = enforced.as_ref().map_or(tool.schema.json(), |(schema, _)| Json::written(schema));
    put!(out, {
        "name": (tool_name(tool.name)), "description": (tool.description), "strict": (enforced.as_ref().map(|_| true)),
        "input_schema": (|out| if write_as_object(schema, out) {
            to.note("moved part of a schema into its description");
        }),
    });
    Ok(())
}

fn write_settings(request: &Request<'_>, cap: u64, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    // A turn that is under way must have begun with Claude's own signed thinking, which no translation has.
    let may_think = !request.turns.is_in_tool_loop() && !request.forces_a_call() && !request.ends_in_prefill();
    let is_adaptive = model::thinks_adaptively(to.model);
    let has_room = cap / 2 >= MIN_THINKING_BUDGET;
    let effort =
        to.tune(Setting::Reasoning, "reasoning effort", request.effort, is_adaptive || (may_think && has_room));
    let thinking = effort.filter(|_| may_think);
    members!(out, "thinking": (|out| match thinking {
        Some(_) if is_adaptive => {
            put!(out, {"type": "adaptive", "display": (request.shows_reasoning.then_some("summarized"))})
        }
        Some(effort) => put!(out, {"type": "enabled", "budget_tokens": (effort.budget().min(cap / 2))}),
        None => {}
    }));

    let schema = match &request.output {
        Output::Text => None,
        Output::AnyJson => return Err(Untranslatable::new("JSON output with no schema")),
        Output::Schema { schema, .. } => {
            let (schema, fit) = ENFORCED.write(schema.json())?;
            refuse_if(fit.has_open_object, "an output schema with properties that it does not name")?;
            if fit.is_loosened {
                to.note("moved part of a schema into its description");
            }
            Some(schema)
        }
    };
    let effort = effort.filter(|_| is_adaptive).map(|effort| effort.name());
    if schema.is_some() || effort.is_some() {
        members!(out, "output_config": {"effort": effort, "format": (|out| if let Some(schema) = &schema {
            put!(out, {"type": "json_schema", "schema": (Json::written(schema))});
        })});
    }

    let (sampling, takes) = (&request.sampling, thinking.is_none() && model::takes_sampling(to.model));
    let temperature = to.sample("temperature", sampling.temperature, takes);
    if temperature.and_then(Json::number) > Some(1.0) {
        to.note("lowered the temperature to 1");
    }
    members!(out,
        "temperature": (temperature.and_then(Json::number).map(|temperature| temperature.min(1.0))),
        "top_p": (to.sample("top_p", sampling.top_p, takes && temperature.is_none())),
        "top_k": (to.sample("top_k", sampling.top_k, takes).and_then(Json::count)),
    );
    to.sample("seed", sampling.seed, false);
    to.sample("frequency_penalty", sampling.frequency_penalty, false);
    to.sample("presence_penalty", sampling.presence_penalty, false);
    Ok(())
}
