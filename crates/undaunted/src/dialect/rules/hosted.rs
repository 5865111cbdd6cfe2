//! Which declared tools a provider can be asked to run twice.

use memchr::memmem;

use crate::dialect::json::Object;

/// Tools that the client runs, that only read, or that work in a sandbox of their own.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    // Run by the client.
    "", "function", "functiondeclarations", "custom", "namespace", "computer", "computeruse", "computertoolset",
    "browsertoolset", "bash", "texteditor", "memory", "localshell", "applypatch", "wait",
    // Run by the provider.
    "codeinterpreter", "codeexecution", "programmatictoolcalling", "imagegeneration", "clock", "datetime",
    "videoread", "advisor", "retrieval", "urlcontext", "googlemaps", "webfetch", "webextractor", "documentlibrary",
];

/// Whether a tool of this type is known to change nothing at or through the provider.
///
/// Case, punctuation, a vendor's prefix and a version do not matter, so `web_fetch_20250910` is `webFetch`.
pub(crate) fn is_harmless_tool(kind: &str) -> bool {
    let name = kind.rsplit(':').next().unwrap_or(kind);
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).map(|it| it.to_ascii_lowercase()).collect();
    let name = letters.trim_start_matches("builtin").trim_end_matches("preview");
    HARMLESS.contains(&name) || (name.contains("search") && !name.contains("research") && !name.contains("replace"))
}

/// A request's `tools`, unless all are plainly the client's own functions. That spares most requests a walk through them.
pub(crate) fn unusual_tools<'a>(request: &Object<'a>) -> impl Iterator<Item = Object<'a>> + use<'a> {
    const KEY: &[u8] = b"\"type\"";
    // The type of a function, and those that its schema and its cache marker hold.
    const USUAL: [&str; 9] =
        ["string", "object", "function", "integer", "number", "boolean", "array", "null", "ephemeral"];
    let tools = request.get("tools").unwrap_or_default();
    let is_unusual = |at: usize| {
        let value = tools[at + KEY.len()..].trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
        let name = value.strip_prefix(b"\"")?.split(|byte| *byte == b'"').next()?;
        Some(!USUAL.iter().any(|usual| usual.as_bytes() == name))
    };
    memmem::find_iter(tools, KEY)
        .any(|at| is_unusual(at) == Some(true))
        .then(|| request.objects("tools"))
        .into_iter()
        .flatten()
}
