//! From a `generateContent` request to the neutral form.

use super::schema;
use crate::dialect::conversation::content::{Content, MediaKind, Source};
use crate::dialect::conversation::request::{Choice, Effort, Output, Request, Sampling, Tool};
use crate::dialect::conversation::turns::Speaker;
use crate::dialect::conversation::untranslatable::{Result, Untranslatable, refuse_if};
use crate::dialect::json::Json;

const READ: [&str; 6] = ["system_instruction", "contents", "tools", "tool_config", "generation_config", "model"];
const TUNING: &[&str] = &["safety_settings", "labels", "service_tier", "store", "cache_control"];
#[rustfmt::skip]
const READ_CONFIG: [&str; 14] = [
    "temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "max_output_tokens",
    "stop_sequences", "candidate_count", "response_modalities", "thinking_config", "response_mime_type",
    "response_schema", "response_json_schema",
];
const TUNING_CONFIG: &[&str] = &["media_resolution", "enable_enhanced_civic_answers", "routing_config"];

pub(super) fn read<'a>(body: Json<'a>, request: &mut Request<'a>) -> Result {
    request.account_for(body, &READ, TUNING)?;
    let [system, contents, tools, tool_config, config, _] = body.fields(READ);
    system.get("parts").items().try_for_each(|part| read_part(Speaker::System, part, request))?;
    // A client keeps each chunk of a streamed answer as a content of its own, so these begin no paragraph.
    for content in contents.items() {
        let [role, parts] = content.fields(["role", "parts"]);
        let speaker = if role.name() == "model" { Speaker::Assistant } else { Speaker::User };
        parts.items().try_for_each(|part| read_part(speaker, part, request))?;
    }
    read_tools(tools, tool_config, request)?;
    request.is_prefill = true;
    read_config(config, request)
}

fn read_part<'a>(speaker: Speaker, part: Json<'a>, request: &mut Request<'a>) -> Result {
    const READ: [&str; 7] =
        ["text", "thought", "function_call", "function_response", "inline_data", "file_data", "thought_signature"];
    request.account_for(part, &READ, &["media_resolution", "part_metadata"])?;
    let [text, is_thought, call, response, inline, file, signature] = part.fields(READ);
    if is_thought.is_filled() || signature.is_filled() {
        request.drop("earlier reasoning");
    }
    if is_thought.is_filled() {
        Ok(())
    } else if call.is_present() {
        let [id, name, arguments] = call.fields(["id", "name", "args"]);
        request.turns.call(id, name, arguments)
    } else if response.is_present() {
        let [id, name, data, parts] = response.fields(["id", "name", "response", "parts"]);
        let (content, is_error) = read_response(data);
        let mut result = vec![content];
        for part in parts.items() {
            result.push(read_media(part.get("inline_data"), part.get("file_data"))?);
        }
        request.turns.answer(id, name, result, is_error)
    } else if inline.or(file).is_present() {
        request.turns.say(speaker, read_media(inline, file)?)
    } else {
        request.turns.say(speaker, Content::Text(text.text_or_empty()))
    }
}

/// A response is always an object, so text and errors come wrapped in one.
fn read_response(data: Json<'_>) -> (Content<'_>, bool) {
    let mut members = data.members();
    match (members.next(), members.next()) {
        (Some((key, value)), None) if matches!(key.0, "output" | "result" | "error") && value.is_present() => {
            (value.text().map_or(Content::Data(value), Content::Text), key.0 == "error")
        }
        _ => (Content::Data(data), false),
    }
}

fn read_media<'a>(inline: Json<'a>, file: Json<'a>) -> Result<Content<'a>> {
    let [mime, data, uri, name] = inline.or(file).fields(["mime_type", "data", "file_uri", "display_name"]);
    if inline.is_present() {
        return Content::media(mime.name(), Source::Base64(data.text_or_empty()), name.text());
    }
    let url = uri.text_or_empty();
    refuse_if(!url.0.starts_with("http") || url.0.contains("generativelanguage"), "an uploaded file")?;
    refuse_if(url.0.contains("/v1beta/files/"), "an uploaded file")?;
    let content = match mime.name() {
        "" => Content::at_url(MediaKind::Image, url, name.text())?,
        mime => Content::media(mime, Source::Url(url), name.text())?,
    };
    content.as_media().filter(|media| media.mime.is_empty()).map_or(Ok(()), |media| Err(media.refused()))?;
    Ok(content)
}

fn read_tools<'a>(tools: Json<'a>, config: Json<'a>, request: &mut Request<'a>) -> Result {
    for (key, declarations) in tools.items().flat_map(Json::members).filter(|(_, value)| value.is_present()) {
        if !key.is_key("function_declarations") {
            return Err(Untranslatable::named("the provider's own tool", key.0));
        }
        for declaration in declarations.items() {
            let [name, description, own, json] =
                declaration.fields(["name", "description", "parameters", "parameters_json_schema"]);
            let schema = schema::read(own, json, false)?;
            request.tools.push(Tool { name: name.text_or_empty(), description: description.text(), schema });
        }
    }
    let [mode, allowed] = config.get("function_calling_config").fields(["mode", "allowed_function_names"]);
    let allowed = Vec::from_iter(allowed.items().filter_map(Json::text));
    request.choice = match (&*mode.name().to_ascii_uppercase(), &allowed[..]) {
        ("NONE", _) => Choice::None,
        ("ANY", [only]) => Choice::Tool(*only),
        ("ANY", _) => Choice::Required,
        _ => Choice::Auto,
    };
    if !allowed.is_empty() && matches!(request.choice, Choice::Required | Choice::Auto) {
        request.allow_only(&allowed);
    }
    Ok(())
}

fn read_config<'a>(config: Json<'a>, request: &mut Request<'a>) -> Result {
    request.account_for(config, &READ_CONFIG, TUNING_CONFIG)?;
    let [temperature, top_p, top_k, seed, frequency_penalty, presence_penalty, rest @ ..] = config.fields(READ_CONFIG);
    let [cap, stop, candidates, modalities, thinking, mime, own_schema, json_schema] = rest;
    refuse_if(candidates.count() > Some(1), "more than one candidate")?;
    refuse_if(modalities.items().any(|it| !it.name().eq_ignore_ascii_case("text")), "output other than text")?;
    request.sampling = Sampling { temperature, top_p, top_k, seed, frequency_penalty, presence_penalty };
    request.max_tokens = cap.count();
    request.stop = stop.items().filter_map(Json::text).collect();
    request.output = match &*mime.name().replace('\\', "") {
        "" | "application/json" if own_schema.or(json_schema).is_filled() => {
            Output::Schema { name: None, description: None, schema: schema::read(own_schema, json_schema, true)? }
        }
        "" | "text/plain" => Output::Text,
        "application/json" => Output::AnyJson,
        other => return Err(Untranslatable::named("output of type", other)),
    };
    let [level, budget, shows] = thinking.fields(["thinking_level", "thinking_budget", "include_thoughts"]);
    // A budget of -1 leaves it to the model.
    let of_budget = || budget.count().map_or(budget.is_present().then_some(Effort::Medium), Effort::of_budget);
    request.effort = Effort::named(level.name()).or_else(of_budget);
    request.shows_reasoning = shows.is_filled();
    Ok(())
}
