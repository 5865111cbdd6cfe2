//! What makes a generation more than a question: state that the provider holds, and effects that it carries out.

use super::endpoint::Api;
use super::json::Object;

/// Whether the provider does something that must not be done twice.
pub(super) fn is_write(api: Api, request: &Object<'_>) -> bool {
    match api {
        Api::Chat | Api::Completions | Api::Responses => {
            request.is_true("background")
                || request.has("conversation")
                || request
                    .objects_with("tools", &["\"mcp\""])
                    .any(|tool| tool.text("type").is_some_and(|kind| kind == "mcp"))
        }
        Api::Messages => request.has("mcp_servers"),
        Api::Gemini => request.objects("tools").any(|tool| has_any(&tool, &["mcpServers", "mcp_servers"])),
    }
}

/// Whether the request names something that only its own provider holds, or starts something to be fetched from it.
pub(super) fn is_bound_to_provider(api: Api, request: &Object<'_>) -> bool {
    match api {
        Api::Completions => false,
        Api::Chat => request
            .objects_with("messages", &["file_id", "\"audio\""])
            .any(|message| message.has("audio") || names_a_file(&message, NESTING)),
        Api::Responses => {
            has_any(request, &["previous_response_id", "conversation", "prompt"])
                || request.is_true("background")
                || request.objects("tools").any(|tool| uses_stored_data(&tool))
                || request.objects_with("input", &["\"id\"", "\"compaction\""]).any(|item| is_reference(&item))
                || request.objects_with("input", &["file_id"]).any(|item| names_a_file(&item, NESTING))
        }
        Api::Messages => {
            request.has("container")
                || request.objects_with("messages", &["file_id"]).any(|message| names_a_file(&message, NESTING))
        }
        Api::Gemini => {
            let mut contents = ["contents", "systemInstruction", "system_instruction"]
                .into_iter()
                .flat_map(|key| request.objects_with(key, &["fileUri", "file_uri"]));
            has_any(request, &["cachedContent", "cached_content"])
                || request.objects("tools").any(|tool| has_any(&tool, &["fileSearch", "file_search", "retrieval"]))
                || contents.any(|content| content.objects("parts").any(|part| names_a_google_file(&part)))
        }
    }
}

/// From a message to a tool result, to a document in it, to that document's source, and to an image inside.
const NESTING: usize = 5;

/// Follows only the keys under which providers put files, since a tool's own arguments may have a `file_id` too.
fn names_a_file(part: &Object<'_>, nesting: usize) -> bool {
    let mut inner = ["content", "output", "source", "file"].into_iter().flat_map(|key| part.objects(key));
    part.has("file_id") || (nesting > 0 && inner.any(|inner| names_a_file(&inner, nesting - 1)))
}

/// An item that stands for a stored one, or for reasoning that only the provider can read.
fn is_reference(item: &Object<'_>) -> bool {
    match item.text("type").as_deref() {
        Some("item_reference" | "compaction") => true,
        Some("reasoning") => item.has("id") && !item.has("encrypted_content"),
        Some(_) => false,
        None => item.has("id") && !item.has("role"),
    }
}

fn uses_stored_data(tool: &Object<'_>) -> bool {
    tool.has("vector_store_ids")
        || tool.text("container").is_some()
        || tool
            .objects("container")
            .chain(tool.objects("environment"))
            .any(|it| has_any(&it, &["file_ids", "container_id"]))
}

fn names_a_google_file(part: &Object<'_>) -> bool {
    let is_uploaded = |uri: &str| uri.starts_with("gs://") || uri.starts_with("files/") || uri.contains("/files/");
    let mut files = part.objects("fileData").chain(part.objects("file_data"));
    files.any(|file| file.text("fileUri").or_else(|| file.text("file_uri")).is_some_and(|uri| is_uploaded(&uri)))
}

fn has_any(object: &Object<'_>, keys: &[&str]) -> bool {
    keys.iter().any(|key| object.has(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_bound(api: Api, json: &str) -> bool {
        is_bound_to_provider(api, &Object::parse(json.as_bytes()).unwrap())
    }

    #[test]
    fn a_request_that_names_stored_state_is_bound_to_its_provider() {
        for (api, json) in [
            (Api::Chat, r#"{"messages":[{"content":[{"type":"file","file":{"file_id":"f"}}]}]}"#),
            (Api::Chat, r#"{"messages":[{"role":"assistant","audio":{"id":"a"}}]}"#),
            (Api::Responses, r#"{"previous_response_id":"r"}"#),
            (Api::Responses, r#"{"background":true}"#),
            (Api::Responses, r#"{"input":[{"role":"user","content":[{"type":"input_image","file_id":"f"}]}]}"#),
            (Api::Responses, r#"{"input":[{"type":"item_reference","id":"m"}]}"#),
            (Api::Responses, r#"{"input":[{"type":"reasoning","id":"rs","summary":[]}]}"#),
            (Api::Responses, r#"{"tools":[{"type":"file_search","vector_store_ids":["v"]}]}"#),
            (Api::Responses, r#"{"tools":[{"type":"code_interpreter","container":"c"}]}"#),
            (Api::Messages, r#"{"messages":[{"content":[{"content":[{"source":{"type":"file","file_id":"f"}}]}]}]}"#),
            (Api::Messages, r#"{"container":"c"}"#),
            (Api::Gemini, r#"{"cachedContent":"cachedContents/c"}"#),
            (Api::Gemini, r#"{"contents":[{"parts":[{"file_data":{"file_uri":"https://g.test/v1beta/files/f"}}]}]}"#),
        ] {
            assert!(is_bound(api, json), "{json}");
        }
    }

    #[test]
    fn the_same_words_elsewhere_bind_nothing() {
        for (api, json) in [
            (Api::Chat, r#"{"messages":[{"content":"{\"file_id\":\"f\"}"}],"tools":[{"file_id":{}}]}"#),
            (Api::Responses, r#"{"previous_response_id":null,"background":false,"input":"file_id"}"#),
            (Api::Responses, r#"{"tools":[{"type":"code_interpreter","container":{"type":"auto"}}]}"#),
            (Api::Messages, r#"{"messages":[{"content":[{"type":"tool_use","input":{"file_id":"f"}}]}]}"#),
            (Api::Gemini, r#"{"contents":[{"parts":[{"fileData":{"fileUri":"https://video.test/watch"}}]}]}"#),
        ] {
            assert!(!is_bound(api, json), "{json}");
        }
    }
}
