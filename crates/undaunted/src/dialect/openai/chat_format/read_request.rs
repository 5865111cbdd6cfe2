//! From a Chat Completions request to the neutral form.

use crate::dialect::conversation::content::Content;
use crate::dialect::conversation::request::{Effort, Request, Sampling};
use crate::dialect::conversation::untranslatable::{Result, refuse_if};
use crate::dialect::json::Json;
use crate::dialect::openai::shared;

#[rustfmt::skip]
const READ: [&str; 20] = [
    "temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "tools", "tool_choice",
    "parallel_tool_calls", "messages", "response_format", "max_completion_tokens", "max_tokens", "stop", "n",
    "modalities", "reasoning_effort", "stream_options", "model", "stream",
];
#[rustfmt::skip]
const TUNING: &[&str] = &[
    "metadata", "user", "safety_identifier", "store", "service_tier", "prediction", "verbosity", "prompt_cache_key",
    "prompt_cache_options", "prompt_cache_retention", "min_p", "repetition_penalty", "repeat_penalty", "cache_prompt",
];

pub(super) fn read<'a>(body: Json<'a>, request: &mut Request<'a>) -> Result {
    request.account_for(body, &READ, TUNING)?;
    let [temperature, top_p, top_k, seed, frequency_penalty, presence_penalty, rest @ ..] = body.fields(READ);
    let [tools, choice, parallel, messages, format, cap, old_cap, stop, choices, modalities, effort, options, ..] =
        rest;
    refuse_if(choices.count() > Some(1), "more than one choice")?;
    refuse_if(modalities.items().any(|modality| modality.name() != "text"), "output other than text")?;
    messages.items().try_for_each(|message| read_message(message, request))?;
    shared::read_tools([tools, choice, parallel], request)?;
    request.output = shared::read_output(format)?;
    request.max_tokens = cap.or(old_cap).count();
    request.stop = stop.items().filter_map(Json::text).collect();
    request.sampling = Sampling { temperature, top_p, top_k, seed, frequency_penalty, presence_penalty };
    request.effort = Effort::named(effort.name());
    request.streams_usage = options.get("include_usage").is_filled();
    Ok(())
}

fn read_message<'a>(message: Json<'a>, request: &mut Request<'a>) -> Result {
    let [role, content, calls, call_id, refusal, name, audio, old_call, is_prefix, reasoning] = message.fields([
        "role",
        "content",
        "tool_calls",
        "tool_call_id",
        "refusal",
        "name",
        "audio",
        "function_call",
        "prefix",
        "reasoning_content",
    ]);
    refuse_if(audio.is_present(), "stored audio")?;
    refuse_if(old_call.is_present(), "a call in the form that `tool_calls` replaced")?;
    if role.name() == "tool" {
        return request.turns.answer(call_id, name, shared::read_result(content)?, false);
    }
    if name.is_filled() {
        request.drop("the names of speakers");
    }
    if reasoning.is_filled() {
        request.drop("earlier reasoning");
    }
    let speaker = shared::speaker(role)?;
    request.is_prefill = is_prefix.is_filled();
    request.turns.begin_message();
    content.items().try_for_each(|part| request.turns.say(speaker, shared::read_part(part)?))?;
    request.turns.say(speaker, Content::Text(refusal.text_or_empty()))?;
    for call in calls.items() {
        let [id, function] = call.fields(["id", "function"]);
        refuse_if(!function.is_present(), "a call to a custom tool")?;
        let [name, arguments] = function.fields(["name", "arguments"]);
        request.turns.call(id, name, arguments)?;
    }
    Ok(())
}
