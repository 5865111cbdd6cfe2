//! Other people's words in our messages.

use std::borrow::Cow;

/// `text` with whatever could drive a terminal, forge a line of a log or reorder one written as an escape.
///
/// ```
/// assert_eq!(undaunted::text::printable("paid\n\u{202e}café"), r"paid\n\u{202e}café");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    text.chars().map(|c| if is_unprintable(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Control characters, Unicode's own line breaks, and the marks that set the direction of text.
fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
