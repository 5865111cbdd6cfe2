//! Runs your functions under a policy, async or blocking.
//!
//! Make one [`Executor`] for each operation and keep it, since its gates are what its calls share.
//!
//! ```
//! use undaunted::{Executor, Failure, Kind, Policy};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let search = Executor::new("search", Policy::tool()).targets(["paid", "free"]);
//! let answer = search
//!     .run(|attempt| async move {
//!         match attempt.target().name() {
//!             "paid" => Err(Failure::new(Kind::QuotaExhausted)),
//!             _ => Ok(42),
//!         }
//!     })
//!     .await?;
//! assert_eq!(answer, 42);
//! # Ok(())
//! # }
//! ```

mod as_error;
mod call;
mod clerk;
mod clock;
mod drive;
mod error;
mod for_model;
mod hooks;
mod write;

use std::fmt;
use std::future::Future;
use std::sync::Arc;

use crate::failure::Failure;
use crate::ledger::Write;
use crate::policy::Policy;
use crate::recovery::{Attempt, Plan, Report, Target};
use crate::store::Store;
pub use as_error::AsError;
pub use call::Call;
pub use clerk::{Clerk, Late};
pub use error::Error;
pub use hooks::Decision;
pub use write::{Verdict, WriteCall};

type OnReport = dyn Fn(&Report) + Send + Sync;

/// Runs calls of one operation. A clone shares its gates.
#[derive(Clone)]
pub struct Executor {
    plan: Arc<Plan>,
    on_report: Option<Arc<OnReport>>,
    store: Option<Store>,
}

impl Executor {
    /// An executor for a safe operation with one target.
    pub fn new(name: impl Into<Arc<str>>, policy: Policy) -> Self {
        Plan::new(name, policy).into()
    }

    /// Sets the primary target and then its fallbacks. Each [`Attempt`] says which one to use.
    ///
    /// # Panics
    ///
    /// If there are none.
    #[must_use]
    pub fn targets(self, targets: impl IntoIterator<Item = impl Into<Target>>) -> Self {
        Self { plan: Arc::new(Arc::unwrap_or_clone(self.plan).with_targets(targets)), ..self }
    }

    /// Gets the report of every call.
    #[must_use]
    pub fn on_report(self, on_report: impl Fn(&Report) + Send + Sync + 'static) -> Self {
        Self { on_report: Some(Arc::new(on_report)), ..self }
    }

    /// Sets where its [writes](Self::write) are recorded, instead of the [user's own ledger](Store::default).
    #[must_use]
    pub fn store(self, store: Store) -> Self {
        Self { store: Some(store), ..self }
    }

    /// The plan that its calls follow.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Sets up a call whose errors are classified by [`Failure::from_error`].
    pub fn call<T, E: AsError<Shape>, R, Shape>(&self) -> Call<'_, T, E, R> {
        self.call_with(|error: &E| Failure::from_error(error.as_error()))
    }

    /// Sets up a call with a classifier of your own, for errors of any type.
    pub fn call_with<T, E, R>(&self, classifier: fn(&E) -> Failure) -> Call<'_, T, E, R> {
        Call { executor: self, classifier, hooks: None }
    }

    /// [`Call::write`] with no hooks.
    pub fn write<T, E: AsError<Shape>, Shape>(&self, write: Write) -> WriteCall<'_, T, E> {
        self.call().write(write)
    }

    /// [`Call::run`] with no hooks.
    pub fn run<T, E: AsError<Shape>, F, Shape>(
        &self,
        operation: impl FnMut(Attempt) -> F,
    ) -> impl Future<Output = Result<T, Error<E>>>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.call().run(operation)
    }

    /// [`Call::run_blocking`] with no hooks.
    pub fn run_blocking<T, E: AsError<Shape>, Shape>(
        &self,
        operation: impl FnMut(Attempt) -> Result<T, E>,
    ) -> Result<T, Error<E>> {
        self.call().run_blocking(operation)
    }
}

impl From<Plan> for Executor {
    fn from(plan: Plan) -> Self {
        Self { plan: Arc::new(plan), on_report: None, store: None }
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor").field("plan", &self.plan).finish_non_exhaustive()
    }
}

/// Runs a safe operation under the [tool preset](Policy::tool), sharing nothing with other calls.
pub async fn retry<T, E: AsError<Shape>, F, Shape>(mut operation: impl FnMut() -> F) -> Result<T, Error<E>>
where
    F: Future<Output = Result<T, E>>,
{
    Executor::new("call", Policy::tool()).run(|_| operation()).await
}
