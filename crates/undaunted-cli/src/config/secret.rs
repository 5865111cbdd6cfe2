//! Keys, which the file names by their environment variables.

use std::ffi::OsString;
use std::fmt;
use std::sync::Arc;

/// A key or token. It is printable ASCII, so it fits in any header, and only [`expose`](Self::expose) shows it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Secret {
    variable: Arc<str>,
    value: Arc<str>,
}

impl Secret {
    /// The `value` that the variable `name` has, if it is usable.
    pub(crate) fn new(name: &str, value: Option<OsString>) -> Result<Self, String> {
        let Some(value) = value else {
            let is_usual_name = name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
            // Anything else may well be the key itself, pasted in place of a name.
            return Err(if is_usual_name {
                format!("the environment variable {name} is not set")
            } else {
                "no environment variable has this name; give the variable's name here, not the key".to_owned()
            });
        };
        // A key read from a file usually comes with that file's line ending.
        match value.to_string_lossy().trim() {
            "" => Err(format!("the environment variable {name} is empty")),
            value if value.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
                Ok(Self { variable: name.into(), value: value.into() })
            }
            _ => Err(format!("the environment variable {name} holds characters that cannot be sent in a header")),
        }
    }

    /// A key that code has given by its value, if it is usable.
    pub(super) fn given(value: &str) -> Option<Self> {
        Self::new("api_key", Some(value.into())).ok()
    }

    pub(crate) fn expose(&self) -> &str {
        &self.value
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.variable)
    }
}

/// Where the variables that a file names are looked up.
#[derive(Clone, Copy)]
pub(super) enum Environment<'a> {
    Read(&'a dyn Fn(&str) -> Option<OsString>),
    /// For the routes' keys, but not for the server's token.
    KeysOnly(&'a dyn Fn(&str) -> Option<OsString>),
    Ignored,
}

impl Environment<'_> {
    pub(super) fn token(self, name: Option<&str>) -> Result<Option<Secret>, String> {
        self.key(name.filter(|_| matches!(self, Self::Read(_))))
    }

    pub(super) fn key(self, name: Option<&str>) -> Result<Option<Secret>, String> {
        match (self, name) {
            (Self::Read(look_up) | Self::KeysOnly(look_up), Some(name)) => Secret::new(name, look_up(name)).map(Some),
            _ => Ok(None),
        }
    }
}
