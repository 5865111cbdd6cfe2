//! No path escapes its route.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};
use url::Url;

use crate::config::Dialect;

/// How many times a chain of servers might decode a path before one of them resolves it.
const DECODINGS: usize = 3;

/// Whether some server could read a segment of `path` as `.` or `..`.
///
/// Such a path is refused, not resolved: servers disagree on `%2e`, `%2f`, `\` and `;`, and no SDK sends one.
pub(super) fn may_escape(path: &str) -> bool {
    if !path.is_empty() && !path.starts_with('/') {
        return true;
    }
    if !path.contains('%') {
        return has_dot_segment(path.as_bytes());
    }
    let decoded = (0..DECODINGS).fold(path.as_bytes().to_vec(), |path, _| percent_decode(&path).collect());
    has_dot_segment(&decoded)
}

fn has_dot_segment(path: &[u8]) -> bool {
    path.split(|byte| matches!(byte, b'/' | b'\\'))
        .filter_map(|segment| segment.split(|byte| matches!(byte, b';' | b'?' | b'#' | 0)).next())
        .any(|segment| matches!(segment.trim_ascii(), b"." | b".."))
}

/// `path` under a target's base URL. Clients disagree on whether `/v1` belongs to the base URL, so a model API gets
/// it exactly once.
pub(super) fn join(dialect: Dialect, base: &Url, path: &str) -> String {
    let root = base.path().trim_end_matches('/');
    match dialect {
        _ if path.is_empty() => base.path().to_owned(),
        Dialect::OpenAi | Dialect::Anthropic if root.ends_with("/v1") && path.starts_with("/v1/") => {
            [root, &path["/v1".len()..]].concat()
        }
        Dialect::Anthropic if base.as_str() == "https://api.anthropic.com/" && path.starts_with("/messages") => {
            ["/v1", path].concat()
        }
        _ => [root, path].concat(),
    }
}

/// `text` as one segment of a path.
pub(super) fn segment(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'@');
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// Splits `/openai/models` into `openai` and `/models`.
pub(super) fn split_route(path: &str) -> (&str, &str) {
    let path = path.strip_prefix('/').unwrap_or(path);
    path.split_at(path.find('/').unwrap_or(path.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_dot_segment_is_seen() {
        let paths =
            ["/../a", "/a/..", "/a/./b", "/%2e%2E/a", "/..%2fa", "/a\\..\\b", "/..;x/a", "/%252e%252e/a", "/..%00"];
        for path in paths {
            assert!(may_escape(path), "{path}");
        }
    }

    #[test]
    fn a_model_api_gets_its_version_exactly_once() {
        for (dialect, base, path, joined) in [
            (Dialect::OpenAi, "http://a.test/v1/", "/v1/models", "/v1/models"),
            (Dialect::OpenAi, "http://a.test/v1", "/models", "/v1/models"),
            (Dialect::Anthropic, "https://api.anthropic.com", "/messages", "/v1/messages"),
            (Dialect::Anthropic, "https://api.anthropic.com", "/v1/messages", "/v1/messages"),
            (Dialect::Http, "http://a.test/v1", "/v1/a", "/v1/v1/a"),
        ] {
            assert_eq!(join(dialect, &base.parse().unwrap(), path), joined);
        }
    }

    #[test]
    fn dots_and_escapes_inside_names_are_left_alone() {
        for path in ["/models/gemini-2.5:generateContent", "/models/org%2Fname", "/a..b/...", "/.well-known", ""] {
            assert!(!may_escape(path), "{path}");
        }
    }
}
