//! Other people's words in our messages.

use std::borrow::Cow;

/// `text` with its control characters escaped, so that it cannot drive a terminal or forge a line of a log.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// The choice of which `name` may be a misspelling.
pub(crate) fn nearest<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let likeness = |choice: &str| strsim::jaro_winkler(&name, &choice.to_lowercase());
    choices.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|nearest| likeness(nearest) >= 0.8)
}
