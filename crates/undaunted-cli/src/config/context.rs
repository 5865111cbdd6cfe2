//! What every table of the file is resolved against: the text, the environment, and the layers of policy.

use undaunted::Policy;
use undaunted::policy::Settings;

use super::secret::Environment;
use super::source::{ConfigError, Source};

/// What is needed to turn a table of the file into its resolved form.
pub(super) struct Context<'a> {
    pub(super) source: &'a Source,
    pub(super) environment: Environment<'a>,
    /// Lies over the model preset, and under all that the user sets.
    pub(super) model_defaults: &'a Settings,
    pub(super) policy: &'a Settings,
    pub(super) flags: &'a Settings,
}

impl Context<'_> {
    /// `preset` under every layer, where `own` is the `policy` of the table at `key`.
    pub(super) fn layered(&self, preset: Policy, key: &str, own: &Settings) -> Result<Policy, ConfigError> {
        let policy = self.layer(&preset, "policy", self.policy)?;
        self.layer(&policy, &format!("{key}.policy"), own)?.with(self.flags).map_err(ConfigError::unplaced)
    }

    /// `policy` under the `settings` of the table at `key`.
    pub(super) fn layer(&self, policy: &Policy, key: &str, settings: &Settings) -> Result<Policy, ConfigError> {
        policy.with(settings).map_err(|error| self.source.error(&format!("{key}.{}", error.setting()), error))
    }
}
