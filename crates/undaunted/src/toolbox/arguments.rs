//! A tool's schema, and the check of a model's arguments against it.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// A complaint quotes the arguments, and these keep it from flooding the history.
const MAX_PROBLEMS: usize = 5;
const MAX_QUOTE: usize = 200;

pub(super) struct Arguments {
    schema: Value,
    validator: jsonschema::Validator,
    /// The type may have rules that its schema does not state.
    deserializes: fn(&Value) -> serde_json::Result<()>,
}

impl Arguments {
    pub(super) fn of<A: DeserializeOwned + JsonSchema>() -> Self {
        // Providers differ in their support for `$ref` and `$schema`.
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let schema = settings.into_generator().into_root_schema_for::<A>().to_value();
        let name = A::schema_name();
        assert!(
            schema["type"] == "object",
            "a model sends its arguments as an object, so `{name}` must be a struct with braces"
        );
        let validator = jsonschema::validator_for(&schema)
            .unwrap_or_else(|error| panic!("the schema of `{name}` is not valid: {error}"));
        Self { schema, validator, deserializes: |arguments| A::deserialize(arguments).map(drop) }
    }

    pub(super) fn schema(&self) -> &Value {
        &self.schema
    }

    /// The arguments, or what is wrong with them.
    pub(super) fn check(&self, text: &str) -> Result<Value, String> {
        let arguments = parse(text).map_err(|error| format!("the arguments are not valid JSON: {error}"))?;
        let describe = |error: jsonschema::ValidationError<'_>| {
            let problem = error.masked_with(quote(&error.instance().to_string()).to_owned()).to_string();
            match error.instance_path().as_str() {
                "" => problem,
                path => format!("at {}, {problem}", quote(path)),
            }
        };
        let problems: Vec<String> = self.validator.iter_errors(&arguments).take(MAX_PROBLEMS).map(describe).collect();
        if !problems.is_empty() {
            return Err(problems.join("; "));
        }
        (self.deserializes)(&arguments).map_err(|error| quote(&error.to_string()).to_owned())?;
        Ok(arguments)
    }
}

/// Some models send nothing at all to a tool that takes no arguments.
pub(super) fn parse(text: &str) -> serde_json::Result<Value> {
    if text.trim().is_empty() { Ok(json!({})) } else { serde_json::from_str(text) }
}

pub(super) fn quote(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_QUOTE)]
}
