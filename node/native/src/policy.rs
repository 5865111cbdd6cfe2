//! Policies, whose settings come and go as JSON.

use napi::Result;
use napi_derive::napi;
use undaunted_bridge as bridge;

use crate::convert::{invalid, parse, stringify};

/// A preset with settings laid over it.
#[napi]
pub struct Policy {
    pub(crate) inner: bridge::Policy,
}

#[napi]
impl Policy {
    /// The preset for models, or else that for tools.
    #[napi(constructor)]
    pub fn new(for_models: bool) -> Self {
        Self { inner: bridge::Policy::preset(for_models) }
    }

    /// This policy with more settings laid over it.
    #[napi]
    pub fn replace(&self, settings: String) -> Result<Policy> {
        Ok(Self { inner: self.inner.with(parse(&settings)?).map_err(invalid)? })
    }

    /// What has been laid over the preset.
    #[napi]
    pub fn chosen(&self) -> String {
        stringify(self.inner.chosen())
    }

    /// The settings in force.
    #[napi]
    pub fn effective(&self) -> String {
        stringify(self.inner.effective())
    }

    /// The seconds before this retry, from 0.
    #[napi]
    pub fn delay(&self, retry: u32) -> f64 {
        self.inner.delay(retry)
    }
}

/// The settings in the variables that start with `prefix`.
#[napi]
pub fn settings_from_env(prefix: String) -> Result<String> {
    bridge::Policy::settings_from_env(&prefix).map(stringify).map_err(invalid)
}

/// Reads a duration such as `200ms`, or `none`.
#[napi]
pub fn seconds(text: String) -> Result<Option<f64>> {
    bridge::seconds(&text).map_err(invalid)
}
