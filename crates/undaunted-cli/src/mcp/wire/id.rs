//! What ties a response to its request, and progress to its call.

use std::fmt;

use serde_json::Value;

/// A request id or a progress token, as JSON text, in one spelling however it was escaped.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Id(String);

impl Id {
    pub(crate) fn new(json: &str) -> Self {
        match json.contains('\\').then(|| serde_json::from_str::<Value>(json)) {
            Some(Ok(value)) => Self(value.to_string()),
            _ => Self(json.to_owned()),
        }
    }

    pub(crate) fn as_json(&self) -> &str {
        &self.0
    }
}

impl From<u64> for Id {
    fn from(number: u64) -> Self {
        Self(number.to_string())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
