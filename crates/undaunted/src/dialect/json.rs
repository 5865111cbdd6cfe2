//! Reads single fields of a JSON document without building a tree of the rest.

use serde::Deserialize;
use serde_json::value::RawValue;

/// A field left unparsed, because providers disagree on its type or because it may be large.
#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Field<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Field<'a> {
    /// The JSON text; empty if the field is absent or null.
    pub(super) fn json(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    pub(super) fn is_present(self) -> bool {
        self.0.is_some()
    }

    /// Whether it holds anything but `false` or an empty string, list or object.
    pub(super) fn is_filled(self) -> bool {
        match self.json().as_bytes() {
            b"" | b"\"\"" | b"false" | b"0" => false,
            [b'[' | b'{', inside @ .., _] => !inside.trim_ascii_start().is_empty(),
            _ => true,
        }
    }

    /// The text of a string such as a type or a code, in which there is nothing to unescape.
    pub(super) fn name(self) -> &'a str {
        self.json().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or("")
    }

    pub(super) fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }
}

/// An object of which only the `type` matters.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Typed<'a> {
    #[serde(borrow, rename = "type")]
    pub(super) kind: Field<'a>,
}
