//! How the bridge's values and errors cross: as JSON, or by the name of a variant.

use std::fmt::Display;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, value};

pub(crate) fn invalid(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

pub(crate) fn from_json<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    serde_json::from_str(text).map_err(invalid)
}

pub(crate) fn to_json(value: impl Serialize) -> String {
    serde_json::json!(value).to_string()
}

pub(crate) fn from_name<T: DeserializeOwned>(name: &str) -> PyResult<T> {
    T::deserialize(StrDeserializer::<value::Error>::new(name)).map_err(invalid)
}

pub(crate) fn to_name(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}
