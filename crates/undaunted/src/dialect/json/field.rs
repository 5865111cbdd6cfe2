//! A field of a response, left as text.

use serde::Deserialize;
use serde_json::value::RawValue;

/// A field left unparsed, because providers disagree on its type or because it may be large.
#[derive(Clone, Copy, Default, Deserialize)]
pub(crate) struct Field<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Field<'a> {
    /// The JSON text; empty if the field is absent or null.
    pub(crate) fn json(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    pub(crate) fn is_present(self) -> bool {
        self.0.is_some()
    }

    /// Whether it holds anything but `false` or an empty string, list or object.
    pub(crate) fn is_filled(self) -> bool {
        match self.json().as_bytes() {
            b"" | b"\"\"" | b"false" | b"0" => false,
            [b'[' | b'{', inside @ .., _] => !inside.trim_ascii_start().is_empty(),
            _ => true,
        }
    }

    /// Whether it holds something, and more than white space if it is a string.
    pub(crate) fn has_substance(self) -> bool {
        let mut text = self.name().trim_start();
        while let Some(rest) = ["\\n", "\\r", "\\t"].iter().find_map(|space| text.strip_prefix(space)) {
            text = rest.trim_start();
        }
        if self.json().starts_with('"') { !text.is_empty() } else { self.is_filled() }
    }

    /// The text of a string such as a type or a code, in which there is nothing to unescape.
    pub(crate) fn name(self) -> &'a str {
        self.json().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or("")
    }

    pub(crate) fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }
}
