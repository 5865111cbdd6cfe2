//! Writes JSON straight into its buffer, so that what was borrowed from a request is copied only once.

use std::fmt::Write as _;

use super::cursor::{Json, Text};

/// JSON being written. Commas come by themselves.
#[derive(Debug, Default)]
pub(crate) struct Out(pub(crate) String);

/// Writes a value: `{"key": value, …}`, `[value, …]`, `null`, a literal, a name or an `(expression)`.
///
/// A member whose value is `None` or absent is left out. Code that writes goes in `(|out| …)` for a value, in
/// `[|out| …]` for a list's items, and in `{ |out| … }` for an object's members, or after a semicolon for further ones.
macro_rules! put {
    ($out:ident, null) => { $out.raw("null") };
    ($out:ident, { |$inner:ident| $members:expr }) => { $crate::dialect::json::put!($out, {; |$inner| $members}) };
    ($out:ident, { $($key:literal: $value:tt),* $(,)? $(; |$inner:ident| $rest:expr)? }) => {{
        $out.raw("{");
        $($crate::dialect::json::members!($out, $key: $value);)*
        $({ let $inner = $out.reborrow(); $rest; })?
        $out.0.push('}');
    }};
    ($out:ident, [|$inner:ident| $items:expr]) => {{
        $out.raw("[");
        { let $inner = $out.reborrow(); $items; }
        $out.0.push(']');
    }};
    ($out:ident, [$($item:tt),*]) => {{
        $out.raw("[");
        $($crate::dialect::json::put!($out, $item);)*
        $out.0.push(']');
    }};
    ($out:ident, (|$inner:ident| $value:expr)) => {{ let $inner = $out.reborrow(); $value; }};
    ($out:ident, ($value:expr)) => { $out.put(&$value) };
    ($out:ident, $value:expr) => { $out.put(&$value) };
}

/// Writes members of the object that is open, as [`put`] does.
macro_rules! members {
    ($out:ident, $($key:literal: $value:tt),* $(,)?) => {{$(
        let before = $out.0.len();
        $out.raw(concat!("\"", $key, "\":"));
        $crate::dialect::json::put!($out, $value);
        if $out.0.ends_with(':') {
            $out.0.truncate(before);
        }
    )*}};
}

pub(crate) use {members, put};

impl Out {
    /// Begins a value or a member with this JSON.
    pub(crate) fn raw(&mut self, json: &str) {
        if !matches!(self.0.as_bytes().last(), None | Some(b'{' | b'[' | b':' | b' ')) {
            self.0.push(',');
        }
        self.0.push_str(json);
    }

    /// Lets the macros take an `Out` and a reference to one alike.
    pub(crate) fn reborrow(&mut self) -> &mut Self {
        self
    }

    pub(crate) fn put(&mut self, value: &(impl Put + ?Sized)) {
        value.put(self);
    }

    pub(crate) fn key(&mut self, key: Text<'_>) {
        self.put(&key);
        self.0.push(':');
    }

    pub(crate) fn member(&mut self, key: Text<'_>, value: Json<'_>) {
        self.key(key);
        self.raw(value.raw());
    }

    /// The members of `object`, but for those under `keys`.
    pub(crate) fn members_without(&mut self, object: Json<'_>, keys: &[&str]) {
        let kept = object.members().filter(|(key, _)| !keys.iter().any(|unwanted| key.is_key(unwanted)));
        kept.for_each(|(key, value)| self.member(key, value));
    }

    /// A string, whose escaped text `write` adds.
    pub(crate) fn string(&mut self, write: impl FnOnce(&mut String)) {
        self.raw("\"");
        write(&mut self.0);
        self.0.push('"');
    }

    /// What `write` writes.
    pub(crate) fn written(write: impl FnOnce(&mut Self)) -> String {
        let mut out = Self::default();
        write(&mut out);
        out.0
    }
}

/// Adds `plain` to the inside of a JSON string.
pub(crate) fn escape(mut plain: &str, into: &mut String) {
    while let Some(at) = plain.bytes().position(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        into.push_str(&plain[..at]);
        match plain.as_bytes()[at] {
            b'\n' => into.push_str("\\n"),
            mark @ (b'"' | b'\\') => into.extend(['\\', char::from(mark)]),
            control => write!(into, "\\u{control:04x}").expect("a string takes any text"),
        }
        plain = &plain[at + 1..];
    }
    into.push_str(plain);
}

/// Adds the text of `json` to the inside of a JSON string.
pub(crate) fn escape_json(json: Json<'_>, into: &mut String) {
    json.compact().for_each(|piece| escape(piece, into));
}

/// A value that can be written.
pub(crate) trait Put {
    fn put(&self, out: &mut Out);
}

impl Put for str {
    fn put(&self, out: &mut Out) {
        out.string(|string| escape(self, string));
    }
}

impl Put for String {
    fn put(&self, out: &mut Out) {
        self.as_str().put(out);
    }
}

impl Put for Text<'_> {
    fn put(&self, out: &mut Out) {
        out.string(|string| string.push_str(self.0));
    }
}

impl Put for Json<'_> {
    fn put(&self, out: &mut Out) {
        if self.is_present() {
            out.raw(self.raw());
        }
    }
}

impl<T: Put> Put for Option<T> {
    fn put(&self, out: &mut Out) {
        self.iter().for_each(|value| value.put(out));
    }
}

/// An empty list is absent.
impl<T: Put> Put for Vec<T> {
    fn put(&self, out: &mut Out) {
        if !self.is_empty() {
            put!(out, [|out| self.iter().for_each(|value| value.put(out))]);
        }
    }
}

impl<T: Put + ?Sized> Put for &T {
    fn put(&self, out: &mut Out) {
        (**self).put(out);
    }
}

macro_rules! put_as_displayed {
    ($($type:ty),*) => {$(
        impl Put for $type {
            fn put(&self, out: &mut Out) {
                out.raw("");
                write!(out.0, "{self}").expect("a string takes any text");
            }
        }
    )*};
}

put_as_displayed!(bool, i32, u16, u64, usize, f64);
