//! Policies, whose settings come and go as JSON under their TOML names.

use serde_json::{Map, Value, json};
use undaunted::Settings;
use undaunted::dialect::Rules;
use undaunted::policy::Limit;

use crate::error::InvalidInput;

const RULES: &str = "rules";

/// A preset with settings laid over it. The user's rules for errors are one more setting, `rules`.
#[derive(Debug, Clone)]
pub struct Policy {
    pub(crate) engine: undaunted::Policy,
    pub(crate) rules: Rules,
}

impl Policy {
    /// The preset for models, or else that for tools.
    pub fn preset(for_models: bool) -> Self {
        let engine = if for_models { undaunted::Policy::model() } else { undaunted::Policy::tool() };
        Self { engine, rules: Rules::default() }
    }

    /// The settings in the variables that start with `prefix`.
    pub fn settings_from_env(prefix: &str) -> Result<Value, InvalidInput> {
        Ok(json!(Settings::from_env(prefix).map_err(InvalidInput::new)?))
    }

    /// This policy with more settings laid over it.
    pub fn with(&self, mut settings: Map<String, Value>) -> Result<Self, InvalidInput> {
        let rules = settings.remove(RULES).map_or(Ok(self.rules.clone()), serde_json::from_value);
        let rules = rules.map_err(|error| InvalidInput::of(RULES, error))?;
        // One at a time first, since serde's errors do not say which field they are about.
        for (name, value) in &settings {
            serde_json::from_value::<Settings>(json!({ name: value }))
                .map_err(|error| InvalidInput::of(name, error))?;
        }
        let settings = serde_json::from_value(settings.into()).map_err(InvalidInput::new)?;
        Ok(Self { engine: self.engine.with(&settings).map_err(InvalidInput::new)?, rules })
    }

    /// What has been laid over the preset.
    pub fn chosen(&self) -> Value {
        self.with_rules(json!(self.engine.settings()))
    }

    /// The settings in force.
    pub fn effective(&self) -> Value {
        self.with_rules(json!(self.engine.effective()))
    }

    /// The seconds before retry number `retry`, from 0, without jitter or hints.
    pub fn delay(&self, retry: u32) -> f64 {
        self.engine.delay(retry).as_secs_f64()
    }

    fn with_rules(&self, mut settings: Value) -> Value {
        if !self.rules.is_empty() {
            settings[RULES] = json!(self.rules);
        }
        settings
    }
}

/// Reads a duration such as `200ms`, or `none`.
pub fn seconds(text: &str) -> Result<Option<f64>, InvalidInput> {
    Ok(text.parse::<Limit>().map_err(InvalidInput::new)?.0.map(|span| span.as_secs_f64()))
}
