//! Typed Rust functions as a model's tools, and limits that end a run.
//!
//! A model's arguments are untrusted text, and whatever comes of them must go back to it as a
//! message. A [`Toolbox`] does both ends of that, and runs the function under its policy in between.
//!
//! ```
//! use undaunted::toolbox::{Tool, ToolCall, Toolbox};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Sum {
//!     terms: Vec<f64>,
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let sum = Tool::new("sum", "Adds numbers.", |sum: Sum, _| async move { Ok(sum.terms.iter().sum::<f64>()) });
//! let toolbox = Toolbox::default().with(sum);
//!
//! assert_eq!(toolbox.call(ToolCall::new("sum", r#"{"terms": [1, 2]}"#)).await.value(), Some(3.0));
//! assert!(toolbox.call(ToolCall::new("sum", r#"{"terms": 1}"#)).await.is_error());
//! # }
//! ```

mod arguments;
mod call;
mod limits;
mod tool;

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::dialect::Dialect;
use crate::store::Store;
pub use call::{ToolCall, ToolResult};
pub use limits::{LimitReached, Limits, Run};
use tool::Registered;
pub use tool::{Tool, ToolError};

/// The tools that a model may call. Its default keeps writes in the [default store](Store::default).
#[derive(Default)]
pub struct Toolbox {
    store: Store,
    tools: Vec<Registered>,
}

impl Toolbox {
    /// An empty toolbox whose writes are recorded in `store`.
    pub fn new(store: Store) -> Self {
        Self { store, tools: Vec::new() }
    }

    /// Adds a tool.
    ///
    /// # Panics
    ///
    /// If it has the name of another, or if the schema of its arguments is not that of an object.
    #[must_use]
    pub fn with<A, T>(mut self, tool: Tool<A, T>) -> Self
    where
        A: DeserializeOwned + schemars::JsonSchema + 'static,
        T: Serialize + Send + 'static,
    {
        let tool = tool.register(self.store.clone());
        assert!(self.find(tool.name()).is_none(), "there are two tools named `{}`", tool.name());
        self.tools.push(tool);
        self
    }

    /// The value for a request's `tools`. OpenAI's is for Chat Completions.
    pub fn definitions(&self, dialect: Dialect) -> Value {
        let described = |schema_key: &'static str| {
            self.tools.iter().map(move |tool| {
                json!({"name": tool.name(), "description": tool.description, schema_key: tool.arguments.schema()})
            })
        };
        match dialect {
            Dialect::OpenAi => {
                described("parameters").map(|tool| json!({"type": "function", "function": tool})).collect()
            }
            Dialect::Anthropic => described("input_schema").collect(),
            Dialect::Gemini => json!([{"functionDeclarations": described("parametersJsonSchema").collect::<Value>()}]),
        }
    }

    /// Checks a call's arguments and runs it. Whatever happens, the result is fit to show the model.
    pub async fn call(&self, call: ToolCall<'_>) -> ToolResult {
        let Some(tool) = self.find(call.name) else {
            return ToolResult::rejected(
                call,
                format!("there is no such tool. The tools are: {}", self.names().join(", ")),
            );
        };
        match tool.arguments.check(call.arguments) {
            Ok(arguments) => tool.run(call, arguments).await,
            Err(problem) => ToolResult::rejected(call, format!("{problem}. Correct the arguments and call it again")),
        }
    }

    fn find(&self, name: &str) -> Option<&Registered> {
        self.tools.iter().find(|tool| tool.name() == name)
    }

    fn names(&self) -> Vec<&str> {
        self.tools.iter().map(Registered::name).collect()
    }
}

impl fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Toolbox").field("tools", &self.names()).finish_non_exhaustive()
    }
}
