//! From the neutral form to a `generateContent` request. The model, and whether to stream, go in its path.

use super::schema::ENFORCED;
use super::signature::EXCUSED;
use crate::dialect::conversation::alternation::{Alternation, Openings};
use crate::dialect::conversation::content::{Content, Source, put_base64, put_joined};
use crate::dialect::conversation::names::tool_name;
use crate::dialect::conversation::recipient::{Recipient, Setting, version};
use crate::dialect::conversation::request::{Choice, Output, Request};
use crate::dialect::conversation::turns::{Speaker, Turn};
use crate::dialect::conversation::untranslatable::{Result, refuse_if};
use crate::dialect::json::{Json, Out, Text, members, put};

const OPENINGS: Openings = Openings {
    user: r#"{"role":"user","parts":["#,
    assistant: r#"{"role":"model","parts":["#,
    prompt: r#"{"text":"Continue."}"#,
};

const MAX_STOP_SEQUENCES: usize = 5;

pub(super) fn takes_prefill(model: &str) -> bool {
    version(model, "gemini") < Some((3, 6))
}

pub(super) fn write(request: &Request<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    let is_prefill = request.ends_in_prefill();
    refuse_if(is_prefill && !takes_prefill(to.model), "a prefilled answer")?;
    refuse_if(request.stop.len() > MAX_STOP_SEQUENCES, "more than five stop sequences")?;
    put!(out, {"generationConfig": { |out| write_config(request, to, out)?}; |out| {
        if request.turns.instructions().next().is_some() {
            members!(out, "systemInstruction": {"parts": [{
                "text": (|out| put_joined(out, "", request.turns.instructions(), "\\n\\n")),
            }]});
        }
        write_tools(request, to, out);
        members!(out, "contents": [|out| {
            let mut contents = Alternation::new(&OPENINGS);
            request.turns.dialogue().try_for_each(|turn| write_turn(&turn, &mut contents, out))?;
            contents.finish(is_prefill, out);
        }]);
    }});
    if request.turns.has_late_instructions() {
        to.note("moved later instructions into the system prompt");
    }
    Ok(())
}

pub(super) fn write_message(is_assistants: bool, text: Text<'_>, out: &mut Out) {
    put!(out, {"role": (if is_assistants { "model" } else { "user" }), "parts": [{"text": text}]});
}

/// Calls carry no ids, which Vertex may refuse. Their responses follow in the same order.
fn write_turn(turn: &Turn<'_, '_>, contents: &mut Alternation, out: &mut Out) -> Result {
    if !turn.content.is_empty() {
        contents.enter(turn.speaker, out);
        match turn.speaker {
            Speaker::Assistant => put!(out, {"text": (|out| put_joined(out, "", turn.content, ""))}),
            _ => turn.content.iter().try_for_each(|content| write_part(content, out))?,
        }
    }
    for (index, call) in turn.calls.iter().enumerate() {
        contents.enter(Speaker::Assistant, out);
        put!(out, {
            "functionCall": {"name": (tool_name(call.name)), "args": (|out| call.put_arguments_as_object(out))},
            "thoughtSignature": ((index == 0).then_some(EXCUSED)),
        });
    }
    for call in turn.calls {
        contents.enter(Speaker::User, out);
        put!(out, {"functionResponse": {"name": (tool_name(call.name)), "response": { |out| {
            out.key(Text(if call.is_error { "error" } else { "output" }));
            put_joined(out, "", &call.result, "\\n");
        }}}});
    }
    let mut media = turn.calls.iter().flat_map(|call| &call.result).filter(|content| content.as_media().is_some());
    media.try_for_each(|content| write_part(content, out))
}

fn write_part(content: &Content<'_>, out: &mut Out) -> Result {
    match content.as_media().map(|media| (media, media.source)) {
        None => put!(out, {"text": (|out| content.put_text(out))}),
        Some((media, _)) if matches!(media.mime, "" | "image/gif") => return Err(media.refused()),
        Some((media, Source::Url(url))) => put!(out, {"fileData": {"mimeType": (media.mime), "fileUri": url}}),
        Some((media, Source::Base64(data))) => {
            put!(out, {"inlineData": {"mimeType": (media.mime), "data": (|out| put_base64(out, "", data))}});
        }
    }
    Ok(())
}

fn write_tools(request: &Request<'_>, to: &mut Recipient<'_>, out: &mut Out) {
    if request.tools.is_empty() {
        return;
    }
    members!(out, "tools": [{"functionDeclarations": [|out| for tool in &request.tools {
        to.tune(Setting::StrictTools, "strict", tool.schema.is_strict.then_some(()), false);
        put!(out, {
            "name": (tool_name(tool.name)), "description": (tool.description),
            "parametersJsonSchema": (tool.schema.json()),
        });
    }]}]);
    if request.is_one_call_at_a_time {
        to.dropped.push("parallel_tool_calls");
    }
    let (mode, allowed) = match request.choice {
        Choice::Auto => return,
        Choice::None => ("NONE", vec![]),
        Choice::Required => ("ANY", vec![]),
        Choice::Tool(name) => ("ANY", vec![tool_name(name)]),
    };
    members!(out, "toolConfig": {"functionCallingConfig": {"mode": mode, "allowedFunctionNames": allowed}});
}

fn write_config(request: &Request<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    let sampling = &request.sampling;
    members!(out,
        "maxOutputTokens": (to.cap(request.max_tokens)),
        "stopSequences": (request.stop),
        "temperature": (to.sample("temperature", sampling.temperature, true)),
        "topP": (to.sample("top_p", sampling.top_p, true)),
        "topK": (to.sample("top_k", sampling.top_k, true)),
        "seed": (to.sample("seed", sampling.seed, sampling.seed.raw().parse::<i32>().is_ok())),
        "responseMimeType": ((!matches!(request.output, Output::Text)).then_some("application/json")),
    );
    // Most of Gemini's models refuse these.
    to.sample("frequency_penalty", sampling.frequency_penalty, false);
    to.sample("presence_penalty", sampling.presence_penalty, false);
    if let Output::Schema { schema, .. } = &request.output {
        let (schema, fit) = ENFORCED.write(schema.json())?;
        members!(out, "responseJsonSchema": (Json::written(&schema)));
        if fit.is_loosened {
            to.note("moved part of a schema into its description");
        }
    }
    let version = version(to.model, "gemini");
    let thinks = version.is_none_or(|version| version >= (2, 5));
    if let Some(effort) = to.tune(Setting::Reasoning, "reasoning effort", request.effort, thinks) {
        let has_levels = version >= Some((3, 0));
        members!(out, "thinkingConfig": {
            "includeThoughts": (request.shows_reasoning.then_some(true)),
            "thinkingLevel": (has_levels.then(|| effort.name().to_ascii_uppercase())),
            "thinkingBudget": ((!has_levels).then(|| effort.budget())),
        });
    }
    Ok(())
}
