//! What a message or a tool's result holds.

use super::untranslatable::{Result, Untranslatable};
use crate::dialect::json::{Json, Out, Text, escape_json};

#[derive(Debug)]
pub(crate) enum Content<'a> {
    Text(Text<'a>),
    /// A tool's result that came as data, and is text to any format that has no place for that.
    Data(Json<'a>),
    Media(Box<Media<'a>>),
}

#[derive(Debug)]
pub(crate) struct Media<'a> {
    pub(crate) kind: MediaKind,
    /// Empty for a URL whose type is not known.
    pub(crate) mime: &'static str,
    pub(crate) source: Source<'a>,
    pub(crate) name: Option<Text<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MediaKind {
    Image,
    Pdf,
    Audio,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Source<'a> {
    Base64(Text<'a>),
    Url(Text<'a>),
}

/// The media that more than one format takes, each with the subtypes and extensions that name it.
const TYPES: [(MediaKind, &str, &[&str]); 7] = [
    (MediaKind::Image, "image/png", &["png"]),
    (MediaKind::Image, "image/jpeg", &["jpeg", "jpg"]),
    (MediaKind::Image, "image/webp", &["webp"]),
    (MediaKind::Image, "image/gif", &["gif"]),
    (MediaKind::Pdf, "application/pdf", &["pdf"]),
    (MediaKind::Audio, "audio/wav", &["wav", "x-wav"]),
    (MediaKind::Audio, "audio/mp3", &["mp3", "mpeg"]),
];

impl<'a> Content<'a> {
    /// Media of a stated type, such as `image/png`.
    pub(crate) fn media(mime: &str, source: Source<'a>, name: Option<Text<'a>>) -> Result<Self> {
        let mime = mime.replace('\\', "").to_ascii_lowercase();
        let (family, subtype) = mime.split_once('/').unwrap_or_default();
        let known = TYPES.iter().find(|(_, usual, names)| usual.starts_with(family) && names.contains(&subtype));
        let &(kind, mime, _) = known.ok_or_else(|| Untranslatable::named("media of type", &mime))?;
        Ok(Self::Media(Box::new(Media { kind, mime, source, name })))
    }

    /// Media at a URL, which may be a `data:` URL.
    pub(crate) fn at_url(kind: MediaKind, url: Text<'a>, name: Option<Text<'a>>) -> Result<Self> {
        if let Some((mime, data)) = url.0.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
            return Self::media(mime.split(';').next().unwrap_or(mime), Source::Base64(Text(data)), name);
        }
        if !url.0.starts_with("http") {
            return Err(Untranslatable::new("a file that only its provider can read"));
        }
        let path = url.0.split(['?', '#']).next().unwrap_or_default();
        let extension = path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        let is_named = |names: &[&str]| kind == MediaKind::Pdf || names.contains(&&*extension);
        let mime = TYPES.iter().find(|(its, _, names)| *its == kind && is_named(names)).map_or("", |known| known.1);
        Ok(Self::Media(Box::new(Media { kind, mime, source: Source::Url(url), name })))
    }

    pub(crate) fn as_media(&self) -> Option<&Media<'a>> {
        if let Self::Media(media) = self { Some(media) } else { None }
    }

    pub(crate) fn is_blank(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_blank())
    }

    /// Writes it as a string. Media has none.
    pub(crate) fn put_text(&self, out: &mut Out) {
        put_joined(out, "", [self], "");
    }
}

/// Writes the text in `content` as one string, after `prefix`. Both that and `separator` are escaped already.
pub(crate) fn put_joined<'a>(
    out: &mut Out,
    prefix: &str,
    content: impl IntoIterator<Item = &'a Content<'a>>,
    separator: &str,
) {
    out.string(|string| {
        string.push_str(prefix);
        for (index, content) in content.into_iter().filter(|content| content.as_media().is_none()).enumerate() {
            string.push_str(if index > 0 { separator } else { "" });
            match content {
                Content::Text(text) => string.push_str(text.0),
                Content::Data(json) => escape_json(*json, string),
                Content::Media(_) => {}
            }
        }
    });
}

impl Media<'_> {
    /// Writes its URL, which for Base64 is a `data:` URL.
    pub(crate) fn put_url(&self, out: &mut Out) {
        match self.source {
            Source::Url(url) => out.put(&url),
            Source::Base64(data) => put_base64(out, &["data:", self.mime, ";base64,"].concat(), data),
        }
    }

    pub(crate) fn refused(&self) -> Untranslatable {
        let noun = if matches!(self.source, Source::Url(_)) { "a link to media of type" } else { "media of type" };
        Untranslatable::named(noun, if self.mime.is_empty() { "unknown" } else { self.mime })
    }
}

/// Writes Base64 in the standard alphabet and padded. Google's clients use the one for URLs, which others refuse.
pub(crate) fn put_base64(out: &mut Out, prefix: &str, Text(data): Text<'_>) {
    out.string(|string| {
        string.push_str(prefix);
        let mut start = 0;
        for at in memchr::memchr2_iter(b'-', b'_', data.as_bytes()) {
            string.extend([&data[start..at], if data.as_bytes()[at] == b'-' { "+" } else { "/" }]);
            start = at + 1;
        }
        string.push_str(&data[start..]);
        if !data.contains('\\') {
            string.push_str(["", "", "==", "="][data.len() % 4]);
        }
    });
}
