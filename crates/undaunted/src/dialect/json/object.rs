//! Looks into a request's JSON one level at a time.
//!
//! Nearly all of a request is history that we need only step over, and checking every escape in it would be the
//! largest cost of a healthy call. So this only finds where values lie, and leaves it to the provider to judge them.

use std::borrow::Cow;

use memchr::{memchr, memmem};

/// The deepest nesting that is read.
pub const MAX_DEPTH: usize = 512;
/// Bounds what a body of tiny values can make us allocate.
const MAX_PIECES: usize = 1 << 20;
/// Enough to go from a message to a tool result, to a document in it, to its source, and to an image inside.
const MAX_STEPS: usize = 5;

/// Why a request cannot be looked into.
#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    TooDeep,
    Malformed,
}

/// One level of a JSON object, whose values are still text.
pub struct Object<'a>(Vec<(Cow<'a, str>, &'a [u8])>);

impl<'a> Object<'a> {
    pub fn parse(json: &'a [u8]) -> Result<Self, Unreadable> {
        let json = json.trim_ascii();
        let entries = match split(json)?.as_chunks() {
            (pairs, []) if json.starts_with(b"{") => {
                pairs.iter().map(|[key, value]| Some((text(key)?, *value))).collect()
            }
            _ => None,
        };
        entries.map(Self).ok_or(Unreadable::Malformed)
    }

    /// The value of `key`, unless it is null. Of repeated keys the last counts, as it does for providers.
    pub fn get(&self, key: &str) -> Option<&'a [u8]> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| *value).filter(|value| *value != b"null")
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| !matches!(value, b"\"\"" | b"[]"))
    }

    pub(crate) fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.has(key))
    }

    /// The keys whose values are not null.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, value)| *value != b"null").map(|(key, _)| &**key)
    }

    /// Whether `wanted` holds for this object, or for one that is reached from it through `keys` in a few steps.
    pub(crate) fn any_within(&self, keys: &[&str], wanted: &impl Fn(&Self) -> bool) -> bool {
        self.any_to_depth(keys, wanted, MAX_STEPS)
    }

    fn any_to_depth(&self, keys: &[&str], wanted: &impl Fn(&Self) -> bool, steps: usize) -> bool {
        let mut inner = keys.iter().flat_map(|key| self.objects(key));
        wanted(self) || (steps > 0 && inner.any(|inner| inner.any_to_depth(keys, wanted, steps - 1)))
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value == b"true")
    }

    pub fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        text(self.get(key)?)
    }

    pub fn object(&self, key: &str) -> Option<Self> {
        Self::parse(self.get(key)?).ok()
    }

    /// The objects under `key`, whether it holds one or an array of them.
    pub fn objects(&self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        let values = match self.get(key) {
            Some(array @ [b'[', ..]) => split(array).unwrap_or_default(),
            value => Vec::from_iter(value),
        };
        values.into_iter().filter_map(|value| Self::parse(value).ok())
    }

    /// As [`objects`](Self::objects), but none unless a word in `marks` occurs somewhere under `key`. Each level of a
    /// walk reads its text again, which one search spares nearly every history.
    pub fn objects_with(&self, key: &str, marks: &[&str]) -> impl Iterator<Item = Self> + use<'a> {
        let is_in = |value| marks.iter().any(|mark| memmem::find(value, mark.as_bytes()).is_some());
        self.get(key).is_some_and(is_in).then(|| self.objects(key)).into_iter().flatten()
    }
}

/// The items of an array, or the keys and values of an object in turn.
fn split(json: &[u8]) -> Result<Vec<&[u8]>, Unreadable> {
    let (mut pieces, mut start, mut at, mut depth) = (Vec::with_capacity(16), 1, 1, 1);
    while let ([b'{' | b'[', ..], Some(byte)) = (json, json.get(at)) {
        at += 1;
        match byte {
            b'"' => at += string_length(&json[at..]).ok_or(Unreadable::Malformed)?,
            b'{' | b'[' if depth == MAX_DEPTH => return Err(Unreadable::TooDeep),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth > 1 => depth -= 1,
            b'}' | b']' if at == json.len() => {
                pieces.extend(Some(json[start..at - 1].trim_ascii()).filter(|last| !last.is_empty()));
                return Ok(pieces);
            }
            b'}' | b']' => break,
            b',' | b':' if depth == 1 && pieces.len() == MAX_PIECES => break,
            b',' | b':' if depth == 1 => {
                pieces.push(json[start..at - 1].trim_ascii());
                start = at;
            }
            _ => {}
        }
    }
    Err(Unreadable::Malformed)
}

/// The length of a string from after its opening quote to after its closing one.
pub(super) fn string_length(rest: &[u8]) -> Option<usize> {
    let mut length = 0;
    loop {
        // Most strings are keys, which end before a vectorised search has got going.
        let near = rest[length..].iter().take(8).position(|byte| *byte == b'"');
        length += near.or_else(|| memchr(b'"', &rest[length..]))? + 1;
        let backslashes = rest[..length - 1].iter().rev().take_while(|byte| **byte == b'\\').count();
        if backslashes.is_multiple_of(2) {
            return Some(length);
        }
    }
}

fn text(value: &[u8]) -> Option<Cow<'_, str>> {
    match value {
        [b'"', plain @ .., b'"'] if !plain.contains(&b'\\') => str::from_utf8(plain).ok().map(Cow::Borrowed),
        _ => serde_json::from_slice::<String>(value).ok().map(Cow::Owned),
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::{Map, Value};

    use super::*;

    fn awkward_text() -> impl Strategy<Value = String> + Clone {
        vec(prop::sample::select(&['"', '\\', '{', '}', '[', ']', ',', ':', ' ', '\n', 'é']), 0..8)
            .prop_map(String::from_iter)
    }

    fn any_value() -> impl Strategy<Value = Value> {
        prop_oneof![any::<i8>().prop_map(Value::from), awkward_text().prop_map(Value::from)].prop_recursive(
            4,
            30,
            4,
            |inner| {
                prop_oneof![
                    vec(inner.clone(), 0..4).prop_map(Value::from),
                    btree_map(awkward_text(), inner, 0..4).prop_map(Value::from_iter),
                ]
            },
        )
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn it_finds_the_values_that_a_parser_finds_and_refuses_any_cut(entries in btree_map(awkward_text(), any_value(), 0..6)) {
            let entries = Map::from_iter(entries);
            for json in [serde_json::to_vec(&entries)?, serde_json::to_vec_pretty(&entries)?] {
                let found = Object::parse(&json).unwrap().0.into_iter();
                let found = found.map(|(key, value)| (key.into_owned(), serde_json::from_slice(value).unwrap()));
                prop_assert_eq!(&Map::from_iter(found), &entries);
                prop_assert!((0..json.len()).all(|cut| Object::parse(&json[..cut]).is_err()));
            }
        }
    }
}
