//! One tool: its functions, its policy, and whether it is a write.

use std::error::Error;
use std::fmt;

use futures_util::future::{BoxFuture, FutureExt, ready};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::arguments::Arguments;
use super::call::{ToolCall, ToolResult};
use crate::executor::Verdict;
use crate::store::Store;
use crate::{Attempt, Effect, Executor, Plan, Policy, Target};

/// Any error. It is classified by [`Failure::from_error`](crate::Failure::from_error).
pub type ToolError = Box<dyn Error + Send + Sync>;

type Function<A, T> = Box<dyn Fn(A, Attempt) -> BoxFuture<'static, Result<T, ToolError>> + Send + Sync>;
type Verify<A, T> = Box<dyn Fn(A, String) -> BoxFuture<'static, Verdict<T>> + Send + Sync>;

/// An async function from arguments `A` to a value `T`. It is safe to repeat unless declared a write.
#[must_use = "a tool does nothing until it is added to a toolbox"]
pub struct Tool<A, T> {
    name: String,
    description: String,
    policy: Policy,
    effect: Effect,
    deduplicated: bool,
    targets: Vec<(Target, Function<A, T>)>,
    verify: Option<Verify<A, T>>,
}

impl<A, T> Tool<A, T> {
    /// A safe tool under the [tool preset](Policy::tool). The model sees the description, and the
    /// doc comments of `A`'s fields.
    pub fn new<F>(name: &str, description: &str, function: impl Fn(A, Attempt) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, ToolError>> + Send + 'static,
    {
        let (name, description, policy) = (name.to_owned(), description.to_owned(), Policy::tool());
        let primary = Target::new(&*name);
        Self { name, description, policy, effect: Effect::Safe, deduplicated: false, targets: Vec::new(), verify: None }
            .fallback(primary, function)
    }

    /// Adds a function to try when those before it fail.
    pub fn fallback<F>(
        mut self,
        target: impl Into<Target>,
        function: impl Fn(A, Attempt) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<T, ToolError>> + Send + 'static,
    {
        self.targets.push((target.into(), Box::new(move |arguments, attempt| function(arguments, attempt).boxed())));
        self
    }

    /// Sets its policy.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// Says whether repeating it can do harm. A write goes through the ledger.
    pub fn effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    /// Makes it a write whose receiver drops repeats of [`Attempt::key`], so that it may be resent.
    pub fn deduplicated(self) -> Self {
        Self { deduplicated: true, ..self }
    }

    /// Makes it a write with a check, given the arguments and the key, that settles an unknown outcome.
    pub fn verify<F>(self, verify: impl Fn(A, String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Verdict<T>> + Send + 'static,
    {
        Self { verify: Some(Box::new(move |arguments, key| verify(arguments, key).boxed())), ..self }
    }

    pub(super) fn register(self, store: Store) -> Registered
    where
        A: DeserializeOwned + JsonSchema + 'static,
        T: Serialize + Send + 'static,
    {
        let is_implied_write = self.effect == Effect::Safe && (self.deduplicated || self.verify.is_some());
        let (targets, functions): (Vec<_>, Vec<_>) = self.targets.into_iter().unzip();
        let plan = Plan::over(self.name, self.policy, targets);
        let plan = plan.with_effect(if is_implied_write { Effect::Write } else { self.effect });
        Registered {
            description: self.description,
            arguments: Arguments::of::<A>(),
            executor: Executor::from(if self.deduplicated { plan.deduplicated() } else { plan }).store(store),
            function: Box::new(move |arguments, attempt| {
                let running = A::deserialize(arguments).map(|typed| functions[attempt.target_index()](typed, attempt));
                async move { Ok(serde_json::to_value(running?.await?)?) }.boxed()
            }),
            verify: self.verify.map(untyped_verify),
        }
    }
}

fn untyped_verify<A, T>(verify: Verify<A, T>) -> Verify<Value, Value>
where
    A: DeserializeOwned + 'static,
    T: Serialize + 'static,
{
    let untyped = |verdict| match verdict {
        Verdict::Happened(value) => Verdict::Happened(serde_json::to_value(value).unwrap_or_default()),
        Verdict::NotHappened => Verdict::NotHappened,
        Verdict::CannotTell => Verdict::CannotTell,
    };
    Box::new(move |arguments, key| match A::deserialize(arguments) {
        Ok(arguments) => verify(arguments, key).map(untyped).boxed(),
        Err(_) => ready(Verdict::CannotTell).boxed(),
    })
}

impl<A, T> fmt::Debug for Tool<A, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").field("name", &self.name).field("effect", &self.effect).finish_non_exhaustive()
    }
}

/// A tool with its types erased to JSON.
pub(super) struct Registered {
    pub(super) description: String,
    pub(super) arguments: Arguments,
    executor: Executor,
    function: Function<Value, Value>,
    verify: Option<Verify<Value, Value>>,
}

impl Registered {
    pub(super) fn name(&self) -> &str {
        self.executor.plan().name()
    }

    pub(super) async fn run(&self, call: ToolCall<'_>, arguments: Value) -> ToolResult {
        let mut report = None;
        let attempt = |attempt| (self.function)(arguments.clone(), attempt);
        let prepared = self.executor.call().on_report(|made| report = Some(made.clone()));
        let outcome = if self.executor.plan().effect() == Effect::Safe {
            prepared.run(attempt).await
        } else {
            let mut write = prepared.write(call.write(&arguments));
            if let Some(verify) = &self.verify {
                write = write.verify(|key| verify(arguments.clone(), key));
            }
            write.run(attempt).await
        };
        ToolResult::new(call, outcome.map_err(|error| error.for_model()), report)
    }
}
