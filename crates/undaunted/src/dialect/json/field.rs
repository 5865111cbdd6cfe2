//! A field of a response, left as text.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::cursor::Json;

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
        Json::written(self.json()).is_filled()
    }

    /// Whether it holds something, and more than white space if it is a string.
    pub(crate) fn has_substance(self) -> bool {
        Json::written(self.json()).text().map_or_else(|| self.is_filled(), |text| !text.is_blank())
    }

    /// The text of a string such as a type or a code, in which there is nothing to unescape.
    pub(crate) fn name(self) -> &'a str {
        self.json().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or("")
    }

    pub(crate) fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }
}
