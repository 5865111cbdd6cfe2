//! Which declared tools a provider can be asked to run twice.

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
    if kind == "function" {
        return true;
    }
    let name = kind.rsplit(':').next().unwrap_or(kind);
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).map(|it| it.to_ascii_lowercase()).collect();
    let name = letters.trim_start_matches("builtin").trim_end_matches("preview");
    HARMLESS.contains(&name) || (name.contains("search") && !name.contains("research") && !name.contains("replace"))
}
