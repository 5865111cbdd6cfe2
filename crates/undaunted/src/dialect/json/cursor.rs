//! Walks JSON that has been checked once, so that nothing after that can fail, copy or allocate.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::object::string_length;

/// The text of a valid JSON value, or of none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Json<'a>(&'a str);

/// What stands between a JSON string's quotes. It moves from one document to another without being unescaped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Text<'a>(pub(crate) &'a str);

/// What begins at some place in a document.
pub(crate) enum Token<'a> {
    Key(Text<'a>),
    String(Text<'a>),
    List,
    /// An object, a number, a truth value or null.
    Other,
}

impl<'a> Json<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}').trim_ascii();
        serde_json::from_str::<IgnoredAny>(text).is_ok().then_some(Self(text))
    }

    /// As [`parse`](Self::parse), if it is an object.
    pub(crate) fn parse_object(bytes: &'a [u8]) -> Option<Self> {
        Self::parse(bytes).filter(|json| json.is_object())
    }

    /// JSON that we wrote ourselves.
    pub(crate) const fn written(text: &'a str) -> Self {
        Self(text)
    }

    pub(crate) fn raw(self) -> &'a str {
        self.0
    }

    /// Whether there is a value, other than null.
    pub(crate) fn is_present(self) -> bool {
        !matches!(self.0, "" | "null")
    }

    /// Whether it holds anything but `false`, zero, or an empty string, list or object.
    pub(crate) fn is_filled(self) -> bool {
        match self.0.as_bytes() {
            b"" | b"null" | b"\"\"" | b"false" | b"0" => false,
            [b'[' | b'{', inside @ .., _] => !inside.trim_ascii_start().is_empty(),
            _ => true,
        }
    }

    pub(crate) fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub(crate) fn is_list(self) -> bool {
        self.0.starts_with('[')
    }

    pub(crate) fn or(self, other: Self) -> Self {
        if self.is_present() { self } else { other }
    }

    pub(crate) fn text(self) -> Option<Text<'a>> {
        self.0.strip_prefix('"')?.strip_suffix('"').map(Text)
    }

    /// The string, or an empty one if this is something else.
    pub(crate) fn text_or_empty(self) -> Text<'a> {
        self.text().unwrap_or_default()
    }

    /// A string such as a type or a role, in which there is nothing to unescape.
    pub(crate) fn name(self) -> &'a str {
        self.text_or_empty().0
    }

    pub(crate) fn flag(self) -> Option<bool> {
        self.0.parse().ok()
    }

    /// A number, which protobuf's JSON may also give as a string.
    pub(crate) fn number(self) -> Option<f64> {
        self.0.trim_matches('"').parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub(crate) fn count(self) -> Option<u64> {
        self.number().filter(|number| *number >= 0.0).map(|number| number as u64)
    }

    /// The items of a list. Any other value is its own only item.
    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        let (mut rest, mut alone) = if self.is_list() { (&self.0[1..], None) } else { ("", Some(self)) };
        std::iter::from_fn(move || alone.take().filter(|it| it.is_present()).or_else(|| next_value(&mut rest)))
    }

    /// The keys and values of an object, nulls included.
    pub(crate) fn members(self) -> impl Iterator<Item = (Text<'a>, Self)> {
        let mut rest = self.0.strip_prefix('{').unwrap_or("");
        std::iter::from_fn(move || Some((next_value(&mut rest)?.text()?, next_value(&mut rest)?)))
    }

    pub(crate) fn get(self, key: &str) -> Self {
        self.fields([key])[0]
    }

    /// The values of several keys, from one pass. A key in snake case stands for its camel case too, as protobuf
    /// allows. Of repeated keys the last counts, as it does for providers.
    pub(crate) fn fields<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut values = [Self::default(); N];
        for (key, value) in self.members() {
            if let Some(index) = keys.iter().position(|wanted| key.is_key(wanted)) {
                values[index] = if value.is_present() { value } else { Self::default() };
            }
        }
        values
    }

    /// Everything in it, in order, however deep.
    pub(crate) fn tokens(self) -> impl Iterator<Item = Token<'a>> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            rest = rest.trim_start_matches([',', ':', ']', '}', ' ', '\t', '\r', '\n']);
            let (token, length) = match rest.as_bytes().first()? {
                b'[' => (Token::List, 1),
                b'{' => (Token::Other, 1),
                b'"' => {
                    let length = 1 + string_length(&rest.as_bytes()[1..])?;
                    let is_key = rest[length..].trim_ascii_start().starts_with(':');
                    (if is_key { Token::Key } else { Token::String }(Text(&rest[1..length - 1])), length)
                }
                _ => (Token::Other, rest.find([',', ']', '}']).unwrap_or(rest.len())),
            };
            rest = &rest[length..];
            Some(token)
        })
    }

    /// Its text in pieces, without the white space between tokens.
    pub(crate) fn compact(self) -> impl Iterator<Item = &'a str> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            rest = rest.trim_ascii_start();
            let (bytes, mut at) = (rest.as_bytes(), 0);
            while let Some(byte) = bytes.get(at).filter(|byte| !byte.is_ascii_whitespace()) {
                at += 1 + if *byte == b'"' { string_length(&bytes[at + 1..])? } else { 0 };
            }
            let piece;
            (piece, rest) = rest.split_at(at);
            (at > 0).then_some(piece)
        })
    }
}

/// Takes the next value from inside a list or an object.
fn next_value<'a>(rest: &mut &'a str) -> Option<Json<'a>> {
    let bytes = rest.as_bytes();
    let start = bytes.iter().position(|byte| !matches!(byte, b',' | b':') && !byte.is_ascii_whitespace())?;
    let (mut at, mut depth) = (start, 0_usize);
    loop {
        match bytes.get(at)? {
            b'"' => at += string_length(&bytes[at + 1..])?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.checked_sub(1)?,
            _ if depth == 0 => at += bytes[at..].iter().position(|byte| b",]} \t\r\n".contains(byte))? - 1,
            _ => {}
        }
        at += 1;
        if depth == 0 {
            let value = Json(&rest[start..at]);
            *rest = &rest[at..];
            return Some(value);
        }
    }
}

impl<'a> Text<'a> {
    pub(crate) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn is_blank(self) -> bool {
        let mut rest = self.0.trim_start();
        while let Some(after) = ["\\n", "\\r", "\\t"].iter().find_map(|space| rest.strip_prefix(space)) {
            rest = after.trim_start();
        }
        rest.is_empty()
    }

    /// What it says; `None` if it holds half of a surrogate pair.
    pub(crate) fn decoded(self) -> Option<Cow<'a, str>> {
        if self.0.contains('\\') {
            serde_json::from_str::<String>(&["\"", self.0, "\""].concat()).ok().map(Cow::Owned)
        } else {
            Some(Cow::Borrowed(self.0))
        }
    }

    /// The length in bytes of what it says.
    pub(crate) fn decoded_len(self) -> usize {
        let (mut rest, mut length) = (self.0, self.0.len());
        while let Some((_, escape)) = rest.split_once('\\') {
            let unit = escape.strip_prefix('u').and_then(|digits| u32::from_str_radix(digits.get(..4)?, 16).ok());
            length -= unit.map_or(1, |unit| 6 - char::from_u32(unit).map_or(2, char::len_utf8));
            rest = escape.get(1..).unwrap_or_default();
        }
        length
    }

    /// Whether this is the key `snake_case`, in that spelling or in camel case.
    pub(crate) fn is_key(self, snake_case: &str) -> bool {
        let (mut own, mut wanted) = (self.0.bytes(), snake_case.bytes());
        loop {
            match (own.next(), wanted.next()) {
                (None, None) => return true,
                (own, wanted) if own == wanted => {}
                (Some(capital), Some(b'_')) if wanted.next().map(|it| it.to_ascii_uppercase()) == Some(capital) => {}
                (Some(b'\\'), _) => return self.decoded().is_some_and(|key| key == snake_case),
                _ => return false,
            }
        }
    }
}
