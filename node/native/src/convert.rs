//! How the bridge's values and errors cross: as JSON, or by the name of a variant.

use std::fmt::Display;

use napi::{Error, Result, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) fn invalid(problem: impl Display) -> Error {
    Error::new(Status::InvalidArg, problem.to_string())
}

pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    // By way of a value, so that an error names no line and column of a text that the user never saw.
    serde_json::from_str(json).and_then(serde_json::from_value).map_err(invalid)
}

pub(crate) fn variant<T: DeserializeOwned>(name: String) -> Result<T> {
    serde_json::from_value(name.into()).map_err(invalid)
}

pub(crate) fn stringify(value: impl Serialize) -> String {
    serde_json::json!(value).to_string()
}
