//! From a Responses request to the neutral form.

use crate::dialect::conversation::content::Content;
use crate::dialect::conversation::request::{Effort, Request, Sampling};
use crate::dialect::conversation::turns::Speaker;
use crate::dialect::conversation::untranslatable::{Result, Untranslatable, refuse_if};
use crate::dialect::json::{Json, Out, Text};
use crate::dialect::openai::shared;

#[rustfmt::skip]
const READ: [&str; 15] = [
    "instructions", "input", "tools", "tool_choice", "parallel_tool_calls", "text", "max_output_tokens", "temperature",
    "top_p", "reasoning", "include", "model", "stream", "stream_options", "store",
];
#[rustfmt::skip]
const TUNING: &[&str] = &[
    "metadata", "client_metadata", "user", "safety_identifier", "service_tier", "truncation", "context_management",
    "max_tool_calls", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "storage_routing", "image",
];

/// The members of a request that its Response repeats, each with what it says if the request is silent.
#[rustfmt::skip]
const ECHOED: [(&str, &str); 10] = [
    ("tools", "[]"), ("tool_choice", "\"auto\""), ("parallel_tool_calls", "true"), ("instructions", "null"),
    ("max_output_tokens", "null"), ("temperature", "null"), ("top_p", "null"), ("metadata", "{}"),
    ("text", r#"{"format":{"type":"text"}}"#), ("reasoning", "null"),
];

pub(super) fn read<'a>(body: Json<'a>, request: &mut Request<'a>) -> Result {
    request.account_for(body, &READ, TUNING)?;
    let [instructions, input, tools, choice, parallel, text, cap, temperature, top_p, reasoning, include, ..] =
        body.fields(READ);
    refuse_if(include.raw().contains("logprobs"), "a demand for log probabilities")?;
    request.turns.say(Speaker::System, Content::Text(instructions.text_or_empty()))?;
    input.items().try_for_each(|item| read_item(item, request))?;
    shared::read_tools([tools, choice, parallel], request)?;
    request.account_for(text, &["format"], &["verbosity"])?;
    request.output = shared::read_output(text.get("format"))?;
    request.max_tokens = cap.count();
    request.sampling = Sampling { temperature, top_p, ..Sampling::default() };
    let [effort, summary] = reasoning.fields(["effort", "summary"]);
    (request.effort, request.shows_reasoning) = (Effort::named(effort.name()), summary.is_filled());
    request.echo = echo(body);
    Ok(())
}

pub(crate) fn echo(body: Json<'_>) -> String {
    Out::written(|out| {
        for ((key, usual), value) in ECHOED.into_iter().zip(body.fields(ECHOED.map(|(key, _)| key))) {
            out.key(Text(key));
            out.0.extend(value.or(Json::written(usual)).compact());
        }
    })
}

fn read_item<'a>(item: Json<'a>, request: &mut Request<'a>) -> Result {
    let [kind, role, content, id, name, arguments, output, namespace] =
        item.fields(["type", "role", "content", "call_id", "name", "arguments", "output", "namespace"]);
    match kind.name() {
        "" if let Some(text) = item.text() => request.turns.say(Speaker::User, Content::Text(text)),
        "" if !role.is_present() => Err(Untranslatable::named("an item of type", "item_reference")),
        "" | "message" => {
            let speaker = shared::speaker(role)?;
            request.turns.begin_message();
            content.items().try_for_each(|part| request.turns.say(speaker, shared::read_part(part)?))
        }
        "function_call" if !namespace.is_filled() => request.turns.call(id, name, arguments),
        "function_call_output" => request.turns.answer(id, name, shared::read_result(output)?, false),
        "reasoning" => {
            request.drop("earlier reasoning");
            Ok(())
        }
        other => Err(Untranslatable::named("an item of type", other)),
    }
}
