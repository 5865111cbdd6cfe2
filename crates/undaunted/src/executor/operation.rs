//! What all calls of one operation share.

use std::fmt;
use std::sync::Arc;

use crate::dialect::Rules;
use crate::policy::Policy;
use crate::recovery::{Plan, Report, Target};
use crate::store::Store;

type OnReport = dyn Fn(&Report) + Send + Sync;

/// Runs calls of one operation. A clone shares its gates.
#[derive(Clone)]
pub struct Executor {
    pub(super) plan: Arc<Plan>,
    pub(super) on_report: Option<Arc<OnReport>>,
    pub(super) store: Option<Store>,
    pub(super) rules: Option<Rules>,
}

impl Executor {
    /// An executor for a safe operation with one target.
    pub fn new(name: impl Into<Arc<str>>, policy: Policy) -> Self {
        Plan::new(name, policy).into()
    }

    /// Sets the primary target and then its fallbacks. Each [`Attempt`](crate::Attempt) says which one to use.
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

    /// Teaches it errors that it does not know, or reads wrongly. The rules see the response inside the error of
    /// `http::error_for_status`, or else the error's text. They do not apply to [`call_with`](Self::call_with).
    #[must_use]
    pub fn rules(self, rules: Rules) -> Self {
        Self { rules: Some(rules), ..self }
    }

    /// The plan that its calls follow.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }
}

impl From<Plan> for Executor {
    fn from(plan: Plan) -> Self {
        for setting in plan.policy().stream_settings() {
            tracing::warn!(operation = plan.name(), "`{setting}` has no effect, because an executor sees no streams");
        }
        Self { plan: Arc::new(plan), on_report: None, store: None, rules: None }
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor").field("plan", &self.plan).finish_non_exhaustive()
    }
}
