//! From a Messages request to the neutral form.

use crate::dialect::conversation::content::{Content, MediaKind, Source};
use crate::dialect::conversation::request::{Choice, Effort, Output, Request, Sampling, Schema, Tool};
use crate::dialect::conversation::turns::Speaker;
use crate::dialect::conversation::untranslatable::{Result, Untranslatable, refuse_if};
use crate::dialect::json::Json;

#[rustfmt::skip]
const READ: [&str; 14] = [
    "system", "messages", "tools", "tool_choice", "max_tokens", "stop_sequences", "temperature", "top_p", "top_k",
    "thinking", "output_config", "output_format", "model", "stream",
];
#[rustfmt::skip]
const TUNING: &[&str] = &[
    "metadata", "cache_control", "service_tier", "speed", "diagnostics", "context_management", "user_profile_id",
    "workspace_id", "anthropic_version", "anthropic_beta",
];

pub(super) fn read<'a>(body: Json<'a>, request: &mut Request<'a>) -> Result {
    request.account_for(body, &READ, TUNING)?;
    let [system, messages, tools, choice, cap, stop, temperature, top_p, top_k, thinking, config, format, ..] =
        body.fields(READ);
    system.items().try_for_each(|block| read_block(Speaker::System, block, request))?;
    for message in messages.items() {
        let [role, content] = message.fields(["role", "content"]);
        let speaker = match role.name() {
            "system" => Speaker::System,
            "user" => Speaker::User,
            "assistant" => Speaker::Assistant,
            other => return Err(Untranslatable::named("the role", other)),
        };
        request.turns.begin_message();
        content.items().try_for_each(|block| read_block(speaker, block, request))?;
    }
    request.tools = tools.items().map(read_tool).collect::<Result<_>>()?;
    let [kind, name, is_serial] = choice.fields(["type", "name", "disable_parallel_tool_use"]);
    request.choice = match kind.name() {
        "" | "auto" => Choice::Auto,
        "none" => Choice::None,
        "any" => Choice::Required,
        "tool" => Choice::Tool(name.text_or_empty()),
        other => return Err(Untranslatable::named("the tool choice", other)),
    };
    request.is_one_call_at_a_time = is_serial.is_filled();

    request.account_for(config, &["effort", "format"], &["task_budget"])?;
    let format = config.get("format").or(format);
    if format.is_present() {
        refuse_if(format.get("type").name() != "json_schema", "an output format that is not a schema")?;
        let schema = Schema::new(format.get("schema"), true);
        request.output = Output::Schema { name: None, description: None, schema };
    }
    let [mode, budget, display] = thinking.fields(["type", "budget_tokens", "display"]);
    let thinks = thinking.is_present() && mode.name() != "disabled";
    let effort = budget.count().and_then(Effort::of_budget).or(Effort::named(config.get("effort").name()));
    request.effort = effort.or(thinks.then_some(Effort::Medium));
    request.shows_reasoning = thinks && display.name() != "omitted";
    request.is_prefill = true;
    request.max_tokens = cap.count();
    request.stop = stop.items().filter_map(Json::text).collect();
    request.sampling = Sampling { temperature, top_p, top_k, ..Sampling::default() };
    Ok(())
}

fn read_block<'a>(speaker: Speaker, block: Json<'a>, request: &mut Request<'a>) -> Result {
    let [kind, text, id, name, input, call, content, is_error] =
        block.fields(["type", "text", "id", "name", "input", "tool_use_id", "content", "is_error"]);
    match kind.name() {
        "text" => request.turns.say(speaker, Content::Text(text.text_or_empty())),
        "tool_use" => request.turns.call(id, name, input),
        "tool_result" => {
            let mut result = Vec::with_capacity(1);
            content.items().try_for_each(|block| read_content(block, &mut result))?;
            request.turns.answer(call, Json::default(), result, is_error.is_filled())
        }
        "thinking" | "redacted_thinking" => {
            request.drop("earlier reasoning");
            Ok(())
        }
        _ => {
            let mut content = Vec::new();
            read_content(block, &mut content)?;
            content.into_iter().try_for_each(|content| request.turns.say(speaker, content))
        }
    }
}

fn read_content<'a>(block: Json<'a>, into: &mut Vec<Content<'a>>) -> Result {
    let [kind, text, source, title, context, citations] =
        block.fields(["type", "text", "source", "title", "context", "citations"]);
    let media = match (block.text().or(text.text()), kind.name()) {
        (Some(text), "" | "text") => {
            into.push(Content::Text(text));
            return Ok(());
        }
        (_, "image") => MediaKind::Image,
        (_, "document") => MediaKind::Pdf,
        (_, other) => return Err(Untranslatable::named("a block of type", other)),
    };
    refuse_if(citations.get("enabled").is_filled(), "a document to be cited")?;
    let [kind, mime, data, url] = source.fields(["type", "media_type", "data", "url"]);
    into.extend([title, context].into_iter().filter_map(Json::text).map(Content::Text));
    into.push(match kind.name() {
        "base64" => Content::media(mime.name(), Source::Base64(data.text_or_empty()), None)?,
        "url" => Content::at_url(media, url.text_or_empty(), None)?,
        "text" => Content::Text(data.text_or_empty()),
        other => return Err(Untranslatable::named("a source of type", other)),
    });
    Ok(())
}

fn read_tool(tool: Json<'_>) -> Result<Tool<'_>> {
    let [kind, name, description, schema, is_strict] =
        tool.fields(["type", "name", "description", "input_schema", "strict"]);
    if !matches!(kind.name(), "" | "custom") {
        return Err(Untranslatable::named("the provider's own tool", kind.name()));
    }
    let schema = Schema::new(schema, is_strict.is_filled());
    Ok(Tool { name: name.text_or_empty(), description: description.text(), schema })
}
