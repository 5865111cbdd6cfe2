//! Words that a client, a model or a server chose must not get to drive a terminal, or to forge a line of a log.

use std::borrow::Cow;

/// `text` with its control characters escaped.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}
