//! What Chat Completions and Responses say in the same way.

use crate::dialect::conversation::answer::Tokens;
use crate::dialect::conversation::content::{Content, MediaKind, Source, put_joined};
use crate::dialect::conversation::names::{Name, tool_name};
use crate::dialect::conversation::recipient::{Recipient, Setting, version};
use crate::dialect::conversation::request::{Choice, Effort, Output, Request, Schema, Tool};
use crate::dialect::conversation::schema::{Subset, write_as_object};
use crate::dialect::conversation::turns::{Call, Speaker, Turn};
use crate::dialect::conversation::untranslatable::{Result, Untranslatable, refuse_if};
use crate::dialect::json::{Json, Out, Text, members, put};

/// What strict mode enforces.
const ENFORCED: Subset = Subset {
    knows: |keyword, _| !matches!(keyword, "allOf" | "oneOf" | "not" | "if" | "then" | "else" | "patternProperties"),
    closes_objects: true,
    has_bare_references: true,
};

/// JSON mode is refused unless some message mentions JSON.
pub(super) const ASKS_FOR_JSON: &str = "Answer in JSON.";

pub(super) fn speaker(role: Json<'_>) -> Result<Speaker> {
    match role.name() {
        "system" | "developer" => Ok(Speaker::System),
        "user" => Ok(Speaker::User),
        "assistant" => Ok(Speaker::Assistant),
        other => Err(Untranslatable::named("the role", other)),
    }
}

/// A part of a message in either API, or a message that is only a string.
pub(super) fn read_part(part: Json<'_>) -> Result<Content<'_>> {
    let [kind, text, refusal, image, audio, file] =
        part.fields(["type", "text", "refusal", "image_url", "input_audio", "file"]);
    match kind.name() {
        "" if part.text().is_some() => Ok(Content::Text(part.text_or_empty())),
        "text" | "input_text" | "output_text" | "refusal" => Ok(Content::Text(text.or(refusal).text_or_empty())),
        "image_url" | "input_image" => {
            Content::at_url(MediaKind::Image, image.get("url").or(image).text_or_empty(), None)
        }
        "input_audio" => {
            let [data, format] = audio.fields(["data", "format"]);
            Content::media(&format!("audio/{}", format.name()), Source::Base64(data.text_or_empty()), None)
        }
        "file" | "input_file" => {
            let [data, url, name] = file.or(part).fields(["file_data", "file_url", "filename"]);
            let is_pdf =
                |name: &str| name.split('?').next().is_some_and(|it| it.to_ascii_lowercase().ends_with(".pdf"));
            match data.text() {
                Some(data) if data.0.starts_with("data:") => Content::at_url(MediaKind::Pdf, data, name.text()),
                Some(data) if is_pdf(name.name()) => {
                    Content::media("application/pdf", Source::Base64(data), name.text())
                }
                None if is_pdf(url.name()) => Content::at_url(MediaKind::Pdf, url.text_or_empty(), name.text()),
                _ => Err(Untranslatable::new("a stored file, or one of unknown type")),
            }
        }
        other => Err(Untranslatable::named("content of type", other)),
    }
}

pub(super) fn read_result(parts: Json<'_>) -> Result<Vec<Content<'_>>> {
    if parts.is_list() {
        parts.items().map(read_part).collect()
    } else if parts.is_present() && parts.text().is_none() {
        // OpenAI takes only text here, but other servers take any JSON.
        Ok(vec![Content::Data(parts)])
    } else {
        Ok(vec![Content::Text(parts.text_or_empty())])
    }
}

/// Chat Completions nests what Responses has flat.
fn inner<'a>(json: Json<'a>, key: &str) -> Json<'a> {
    json.get(key).or(json)
}

pub(super) fn read_tools<'a>([tools, choice, parallel]: [Json<'a>; 3], request: &mut Request<'a>) -> Result {
    for tool in tools.items() {
        let kind = tool.get("type").name();
        if kind != "function" {
            return Err(Untranslatable::named("a tool of type", kind));
        }
        let [name, description, schema, is_strict] =
            inner(tool, "function").fields(["name", "description", "parameters", "strict"]);
        let schema = Schema::new(schema, is_strict.is_filled());
        request.tools.push(Tool { name: name.text_or_empty(), description: description.text(), schema });
    }
    let name = |tool: Json<'a>| inner(tool, "function").get("name").text_or_empty();
    let mut mode = choice.get("type").or(choice).name();
    if mode == "allowed_tools" {
        let [its_mode, allowed] = inner(choice, "allowed_tools").fields(["mode", "tools"]);
        request.allow_only(&Vec::from_iter(allowed.items().map(name)));
        mode = its_mode.name();
    }
    request.choice = match mode {
        "" | "auto" => Choice::Auto,
        "none" => Choice::None,
        "required" => Choice::Required,
        "function" => Choice::Tool(name(choice)),
        other => return Err(Untranslatable::named("the tool choice", other)),
    };
    request.is_one_call_at_a_time = parallel.flag() == Some(false);
    Ok(())
}

pub(super) fn read_output(format: Json<'_>) -> Result<Output<'_>> {
    let [name, description, schema, is_strict] =
        inner(format, "json_schema").fields(["name", "description", "schema", "strict"]);
    match format.get("type").name() {
        "" | "text" => Ok(Output::Text),
        "json_object" => Ok(Output::AnyJson),
        "json_schema" => {
            refuse_if(!schema.is_filled(), "an output format with no schema")?;
            let schema = Schema::new(schema, is_strict.is_filled());
            Ok(Output::Schema { name: name.text(), description: description.text(), schema })
        }
        other => Err(Untranslatable::named("the output format", other)),
    }
}

/// Reads a usage whose counts have these names.
pub(super) fn read_tokens(usage: Json<'_>, names: [&str; 4]) -> Tokens {
    let [input, input_details, output, output_details] = usage.fields(names);
    let [cache_read, cache_written] = input_details.fields(["cached_tokens", "cache_write_tokens"]);
    let counts = [input, cache_read, cache_written, output, output_details.get("reasoning_tokens")];
    let [input, cache_read, cache_written, output, reasoning] = counts.map(|count| count.count().unwrap_or(0));
    Tokens { input, cache_read, cache_written, output, reasoning }
}

/// The schema as strict mode wants it, if it is to be enforced and that mode can express it.
fn enforced(schema: &Schema<'_>) -> Result<Option<String>> {
    let is_object = schema.json().get("type").name() == "object";
    let written = (schema.is_strict && is_object).then(|| ENFORCED.write(schema.json())).transpose()?;
    Ok(written.filter(|(_, fit)| !fit.is_loosened && !fit.has_open_object && !fit.has_optional_property).map(|it| it.0))
}

/// Writes the members that declare a function. `strict` is explicit, since Responses assumes it.
pub(super) fn write_function(tool: &Tool<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    let schema = enforced(&tool.schema)?;
    let is_strict = to.tune(Setting::StrictTools, "strict", tool.schema.is_strict.then_some(()), schema.is_some());
    let schema = schema.as_deref().map_or(tool.schema.json(), Json::written);
    members!(out,
        "name": (tool_name(tool.name)), "description": (tool.description), "strict": (is_strict.is_some()),
        "parameters": (|out| if write_as_object(schema, out) {
            to.note("moved part of a schema into its description");
        }),
    );
    Ok(())
}

pub(super) fn write_choice(choice: Choice<'_>, out: &mut Out, write_named: fn(Name<'_>, &mut Out)) {
    members!(out, "tool_choice": (|out| match choice {
        Choice::Auto => {}
        Choice::None => out.put("none"),
        Choice::Required => out.put("required"),
        Choice::Tool(name) => write_named(tool_name(name), out),
    }));
}

/// Writes the members that give an output's schema.
pub(super) fn write_schema(output: &Output<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Result {
    let Output::Schema { name, description, schema } = output else { return Ok(()) };
    refuse_if(schema.json().get("type").name() != "object", "an output schema that is not an object's")?;
    let enforced = enforced(schema)?;
    if schema.is_strict && enforced.is_none() {
        to.note("asked for the output schema without strict mode");
    }
    members!(out,
        "name": (name.unwrap_or(Text("output"))), "description": description, "strict": (enforced.is_some()),
        "schema": (enforced.as_deref().map_or(schema.json(), Json::written)),
    );
    Ok(())
}

/// Whether a model of this name reasons; `None` if it is not one of OpenAI's.
pub(super) fn reasons(model: &str) -> Option<bool> {
    let is_o_series = matches!(model.as_bytes(), [b'o', b'1'..=b'9', ..]);
    is_o_series.then_some(true).or_else(|| Some(version(model, "gpt")? >= (5, 0)))
}

/// Writes the sampling that both APIs take, and gives the effort to ask for.
pub(super) fn write_tuning(request: &Request<'_>, to: &mut Recipient<'_>, out: &mut Out) -> Option<&'static str> {
    let reasons = reasons(to.model);
    members!(out,
        "temperature": (to.sample("temperature", request.sampling.temperature, reasons != Some(true))),
        "top_p": (to.sample("top_p", request.sampling.top_p, reasons != Some(true))),
        "parallel_tool_calls": ((request.is_one_call_at_a_time && !request.tools.is_empty()).then_some(false)),
    );
    to.sample("top_k", request.sampling.top_k, false);
    to.tune(Setting::Reasoning, "reasoning effort", request.effort, reasons != Some(false)).map(Effort::name)
}

/// Neither API has a flag for a tool's failure, so its text must say so.
pub(super) fn result_prefix(call: &Call<'_>) -> &'static str {
    if call.is_error { "Error: " } else { "" }
}

pub(super) fn write_message(is_assistants: bool, text: Text<'_>, out: &mut Out) {
    put!(out, {"role": (if is_assistants { "assistant" } else { "user" }), "content": text});
}

pub(super) fn role(speaker: Speaker) -> &'static str {
    match speaker {
        Speaker::System => "system",
        Speaker::User => "user",
        Speaker::Assistant => "assistant",
    }
}

/// Writes a turn's content: as one string where that loses nothing, since every server takes that.
pub(super) fn write_content(
    turn: &Turn<'_, '_>,
    write_part: fn(&Content<'_>, &mut Out) -> Result,
    out: &mut Out,
) -> Result {
    match (turn.speaker, turn.content) {
        (_, []) => put!(out, null),
        (Speaker::Assistant, all) => put_joined(out, "", all, ""),
        (_, all) if all.iter().all(|content| content.as_media().is_none()) => put_joined(out, "", all, "\\n\\n"),
        (_, all) => put!(out, [|out| all.iter().try_for_each(|content| write_part(content, out))?]),
    }
    Ok(())
}
