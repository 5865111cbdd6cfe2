//! What makes a request more than a question: effects that the provider carries out, and state that it holds.

use crate::dialect::json::Object;
use crate::dialect::rules::is_harmless_tool;

pub(crate) fn is_write(request: &Object<'_>) -> bool {
    request.objects("tools").any(|tool| tool.keys().any(|kind| tool.has(kind) && !is_harmless_tool(kind)))
}

pub(crate) fn is_bound(request: &Object<'_>) -> bool {
    let mut contents = ["contents", "systemInstruction", "system_instruction"]
        .into_iter()
        .flat_map(|key| request.objects_with(key, &["fileUri", "file_uri"]));
    request.has_any(&["cachedContent", "cached_content", "continuationToken", "continuation_token"])
        || request.objects("tools").any(|tool| tool.has_any(&["fileSearch", "file_search", "retrieval"]))
        || contents.any(|content| content.objects("parts").any(|part| names_a_file(&part)))
}

fn names_a_file(part: &Object<'_>) -> bool {
    let is_uploaded = |uri: &str| uri.starts_with("gs://") || uri.starts_with("files/") || uri.contains("/files/");
    let mut files = part.objects("fileData").chain(part.objects("file_data"));
    files.any(|file| file.text("fileUri").or_else(|| file.text("file_uri")).is_some_and(|uri| is_uploaded(&uri)))
}
