//! Looks into a request's JSON without building it, and edits it without touching the other bytes.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// One level of a JSON object, whose values are still text.
#[derive(Default)]
pub(in crate::proxy) struct Object<'a>(Vec<(Text<'a>, &'a RawValue)>);

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Object<'a> {
    pub(in crate::proxy) fn parse(json: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(json).ok()
    }

    fn of(value: &'a RawValue) -> Option<Self> {
        value.get().starts_with('{').then(|| serde_json::from_str(value.get()).ok())?
    }

    /// The value of `key`, unless it is null. Of repeated keys the last counts, as it does for providers.
    pub(in crate::proxy) fn get(&self, key: &str) -> Option<&'a RawValue> {
        let (_, value) = self.0.iter().rfind(|(name, _)| name.0 == key)?;
        Some(*value).filter(|value| value.get() != "null")
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| !matches!(value.get(), "\"\"" | "[]"))
    }

    pub(super) fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.get() == "true")
    }

    pub(in crate::proxy) fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        let value = self.get(key).filter(|value| value.get().starts_with('"'))?;
        serde_json::from_str::<Text<'_>>(value.get()).ok().map(|text| text.0)
    }

    pub(in crate::proxy) fn object(&self, key: &str) -> Option<Self> {
        Self::of(self.get(key)?)
    }

    /// As [`objects`](Self::objects), but none unless a word in `marks` occurs somewhere under `key`. Each level of a
    /// walk parses its text again, which one search spares nearly every history.
    pub(super) fn objects_with(&self, key: &str, marks: &[&str]) -> impl Iterator<Item = Self> + use<'a> {
        let is_marked = self.get(key).is_some_and(|value| marks.iter().any(|mark| value.get().contains(mark)));
        is_marked.then(|| self.objects(key)).into_iter().flatten()
    }

    /// The objects under `key`, whether it holds one or an array of them.
    pub(super) fn objects(&self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        let values = match self.get(key) {
            Some(array) if array.get().starts_with('[') => serde_json::from_str(array.get()).unwrap_or_default(),
            value => Vec::from_iter(value),
        };
        values.into_iter().filter_map(Self::of)
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;
        impl<'de> Visitor<'de> for Entries {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Object)
            }
        }
        deserializer.deserialize_map(Entries)
    }
}

/// Where `part`, which was parsed out of `whole`, lies in it.
pub(in crate::proxy) fn span(whole: &[u8], part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// `json` with the value at `span` replaced by a string.
pub(in crate::proxy) fn replace(json: &[u8], span: Range<usize>, text: &str) -> Vec<u8> {
    [&json[..span.start], serde_json::Value::from(text).to_string().as_bytes(), &json[span.end..]].concat()
}

/// The object `json` with one more string at its end.
pub(super) fn append(json: &[u8], key: &str, text: &str) -> Vec<u8> {
    let json = json.trim_ascii_end();
    let open = json.strip_suffix(b"}").unwrap_or(json).trim_ascii_end();
    let separator = if open.ends_with(b"{") { "" } else { "," };
    [open, format!("{separator}\"{key}\":{}}}", serde_json::Value::from(text)).as_bytes()].concat()
}

/// Whether arrays and objects nest deeper than `limit`. The parser skips values without counting their depth.
pub(super) fn is_deeper_than(limit: usize, json: &[u8]) -> bool {
    if memchr::memchr2_iter(b'{', b'[', json).nth(limit).is_none() {
        return false;
    }
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(byte) = json.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' if depth == limit => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => loop {
                let Some(found) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) else {
                    return false;
                };
                at += found + 1;
                if json[at - 1] == b'"' {
                    break;
                }
                at += 1;
            },
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_inside_strings_are_not_nesting() {
        assert!(!is_deeper_than(2, br#"{"a":["[[[\"[[[","\\"],"b":[1]}"#));
        assert!(is_deeper_than(2, br#"{"a":["\\",[1]]}"#));
        assert!(!is_deeper_than(2, br#"["cut off\"#));
    }

    #[test]
    fn a_replacement_leaves_every_other_byte_alone() {
        let json = br#"{ "n": 1.10e400, "s":"\ud800", "model" : "a", "inner": {"model":"b"} }"#;
        let model = Object::parse(json).unwrap().get("model").unwrap();
        let replaced = replace(json, span(json, model.get()), "x\"y");
        assert_eq!(replaced, br#"{ "n": 1.10e400, "s":"\ud800", "model" : "x\"y", "inner": {"model":"b"} }"#);
    }
}
