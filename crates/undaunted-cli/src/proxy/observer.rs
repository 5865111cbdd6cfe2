//! The hook through which `undaunted run` shows what its proxy is doing.

use std::time::Instant;

use undaunted::{Kind, Report};

/// Hears how calls are going. It is called on the runtime's threads, so it must be quick.
pub(crate) trait Observer: Send + Sync {
    /// A call has ended, in whatever way. The report's operation is the route's name.
    fn finished(&self, report: &Report);

    /// The call with this number has begun a wait in backoff or at a gate, or has planned that wait anew.
    fn waiting(&self, call: u64, wait: Wait);

    /// A call that has waited now has content, or has ended. It is said once.
    fn resumed(&self, call: u64);
}

/// What a call is waiting for.
#[derive(Debug, Clone)]
pub(crate) struct Wait {
    pub(crate) route: String,
    /// The name of the target that is down.
    pub(crate) target: String,
    /// The call's last failure. With `None`, it is held at a gate by what others have met.
    pub(crate) failure: Option<Kind>,
    /// `None` if it waits on other callers.
    pub(crate) next_try: Option<Instant>,
}
