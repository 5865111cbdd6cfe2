//! The text of the file, and errors that point into it.
//!
//! An error never quotes the line, since a mistaken line is just where a pasted key would be.

use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use undaunted::Policy;
use undaunted::text::printable;

use super::syntax;
use crate::home;
use crate::text::nearest;

const DEFAULT_PATH: &str = "undaunted.toml";

/// A configuration that cannot be used.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("{0}")]
pub(crate) struct ConfigError(String);

impl ConfigError {
    pub(super) fn unplaced(cause: impl Display) -> Self {
        Self(cause.to_string())
    }
}

/// A file's text; empty if there is no file.
#[derive(Default)]
pub(super) struct Source {
    pub(super) path: Option<PathBuf>,
    pub(super) text: String,
}

/// A key's full name, such as `routes.openai.targets[1].url`, and the text that it and its value cover.
struct Place {
    key: String,
    span: Range<usize>,
    /// What is hidden in its value, if that is text.
    hidden: Option<String>,
}

impl Source {
    pub(super) fn read(named: Option<&Path>) -> Result<Self, ConfigError> {
        let path = &home::expanded(named.unwrap_or(Path::new(DEFAULT_PATH)));
        match std::fs::read_to_string(path) {
            Ok(text) => Ok(Self { path: Some(path.to_owned()), text }),
            Err(error) if error.kind() == io::ErrorKind::NotFound && named.is_none() => Ok(Self::default()),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Err(ConfigError(format!("{} is not UTF-8, which TOML must be; save it as UTF-8", path.display())))
            }
            Err(error) => Err(ConfigError(format!("cannot read {}: {error}", path.display()))),
        }
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        let offset_of = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);
        if let Err(error) = DeTable::parse(&self.text)
            && let Some((offset, cause)) = syntax::explain(&self.text, offset_of(&error), error.message())
        {
            return Err(self.error_at(offset, None, cause));
        }
        let places = self.places();
        // A label is the user's own text, and a phrase is matched whatever its spacing.
        let mut exact = places.iter().filter(|it| !it.key.starts_with("mcp.labels.") && !it.key.ends_with(".phrase"));
        if let Some((place, cause)) = exact.find_map(|place| Some((place, place.hidden.as_ref()?))) {
            return Err(self.error_at(place.span.start, Some(&place.key), cause));
        }
        toml::from_str(&self.text).map_err(|error| {
            let offset = offset_of(&error);
            let key = places.iter().rfind(|place| place.span.contains(&offset)).map(|place| &*place.key);
            let cause = key.and_then(misplaced).unwrap_or_else(|| reword(error.message()));
            self.error_at(offset, key, cause)
        })
    }

    /// An error at `key`, or at the nearest table around it if the file does not have it.
    pub(super) fn error(&self, key: &str, cause: impl Display) -> ConfigError {
        let is_around = |place: &Place| {
            key.strip_prefix(&place.key).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let offset = self.places().into_iter().rfind(is_around).map_or(0, |place| place.span.start);
        self.error_at(offset, Some(key), cause)
    }

    fn error_at(&self, offset: usize, key: Option<&str>, cause: impl Display) -> ConfigError {
        // With no text, it is about an option that was given in code.
        if let Some(key) = key.filter(|_| self.text.is_empty()) {
            return ConfigError(format!("{key}: {cause}"));
        }
        let path = self.path.as_deref().unwrap_or(Path::new(DEFAULT_PATH)).display();
        let line = 1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        let key = key.map(|key| format!("{key}: ")).unwrap_or_default();
        ConfigError(printable(&format!("{path}, line {line}: {key}{cause}")).into_owned())
    }

    /// Every key, each before those inside it.
    fn places(&self) -> Vec<Place> {
        let mut places = Vec::new();
        add_table(&mut places, "", DeTable::parse_recoverable(&self.text).0.get_ref());
        places
    }
}

fn add_table(places: &mut Vec<Place>, prefix: &str, table: &DeTable<'_>) {
    for (name, value) in table {
        add_value(places, format!("{prefix}{}", name.get_ref()), name.span().start, value);
    }
}

fn add_value(places: &mut Vec<Place>, key: String, start: usize, value: &Spanned<DeValue<'_>>) {
    let hidden = value.get_ref().as_str().and_then(syntax::hidden_in);
    places.push(Place { key: key.clone(), span: start.min(value.span().start)..value.span().end, hidden });
    match value.get_ref() {
        DeValue::Table(table) => add_table(places, &format!("{key}."), table),
        DeValue::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                add_value(places, format!("{key}[{index}]"), item.span().start, item);
            }
        }
        _ => {}
    }
}

/// Where a key belongs, if it is a setting of the policy that stands above every table.
fn misplaced(key: &str) -> Option<String> {
    let is_setting = key == "max_attempts" || serde_json::json!(Policy::model().effective()).get(key).is_some();
    is_setting.then(|| "this is a policy setting, so put it below a line `[policy]`".to_owned())
}

/// Turns serde's words for programmers into words for whoever wrote the file.
pub(super) fn reword(message: &str) -> String {
    if let Some((found, expected)) = message.rsplit_once(", expected ") {
        if let Some(name) = found.strip_prefix("unknown field ") {
            return format!("unknown key {name}; {}", suggest(name, expected));
        }
        if let Some(name) = found.strip_prefix("unknown variant ") {
            return format!("unknown value {name}; {}", suggest(name, expected));
        }
        if (found, expected) == ("invalid type: map", "a sequence") {
            return "this is a list of tables, so put each one's heading in double brackets, [[ ]]".to_owned();
        }
        let expected = match expected {
            "i64" | "u16" | "u32" | "u64" | "usize" => "a whole number",
            "a nonzero usize" | "a nonzero u32" => "a whole number above 0",
            "f64" => "a number",
            "a sequence" => "a list in [ ]",
            "a map" => "a table",
            _ if expected.starts_with("struct ") => "a table",
            _ => expected,
        };
        if found.starts_with("invalid type: string") {
            return format!("expected {expected}, not a string");
        }
        if let Some(found) = found.strip_prefix("invalid type: ").or(found.strip_prefix("invalid value: ")) {
            return format!("expected {expected}, not {found}");
        }
    }
    match message {
        "wanted string or table" => "expected a word in quotes".to_owned(),
        _ if message.starts_with("string values must be quoted") => "text and durations go in quotes".to_owned(),
        _ => message.replace("missing field", "missing key"),
    }
}

fn suggest(name: &str, expected: &str) -> String {
    match nearest(name.trim_matches('`'), expected.split('`').skip(1).step_by(2)) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("expected {expected}"),
    }
}
