//! A finished span, as plain data.

use std::borrow::Cow;
use std::time::Duration;

use serde::Serialize;

use crate::text::printable;

/// Callers choose the names of models and tools, so those may be of any length.
const LONGEST_TEXT: usize = 200;

/// One span, with no ids: those are the tracer's.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Span {
    /// Its name.
    pub name: Cow<'static, str>,
    /// When it began, from the start of the call.
    #[serde(rename = "start_ms", with = "crate::millis")]
    pub start: Duration,
    /// How long it lasted.
    #[serde(rename = "duration_ms", with = "crate::millis")]
    pub duration: Duration,
    /// Its attributes, each name once.
    pub attributes: Vec<(&'static str, Value)>,
    /// If its status is an error, the description of that.
    pub error: Option<String>,
}

/// The value of an attribute.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    /// One line of text.
    Text(Cow<'static, str>),
    /// A count or a code.
    Integer(i64),
    /// Seconds, or an amount of money.
    Float(f64),
    /// A flag.
    Boolean(bool),
}

impl Span {
    pub(super) fn new(name: Cow<'static, str>, start: Duration, duration: Duration) -> Self {
        Self { name, start, duration, attributes: Vec::with_capacity(12), error: None }
    }

    pub(super) fn word(&mut self, name: &'static str, word: Option<&'static str>) {
        self.attributes.extend(word.map(|word| (name, Value::Text(word.into()))));
    }

    pub(super) fn text(&mut self, name: &'static str, text: Option<&str>) {
        self.attributes.extend(text.map(|text| (name, Value::Text(one_line(text).into_owned().into()))));
    }

    pub(super) fn integer(&mut self, name: &'static str, number: Option<impl TryInto<i64>>) {
        self.attributes.extend(number.map(|number| (name, Value::Integer(number.try_into().unwrap_or(i64::MAX)))));
    }

    pub(super) fn float(&mut self, name: &'static str, number: Option<f64>) {
        self.attributes.extend(number.map(|number| (name, Value::Float(number))));
    }

    /// Left out if there was no wait.
    pub(super) fn wait(&mut self, name: &'static str, wait: Duration) {
        self.float(name, (!wait.is_zero()).then_some(wait.as_secs_f64()));
    }

    /// Left out unless it is set.
    pub(super) fn flag(&mut self, name: &'static str, is_set: bool) {
        self.attributes.extend(is_set.then_some((name, Value::Boolean(true))));
    }
}

pub(super) fn one_line(text: &str) -> Cow<'_, str> {
    printable(&text[..text.floor_char_boundary(LONGEST_TEXT)])
}
