//! The client's own timeout and retries, which would otherwise end our waits and multiply our attempts.

mod caller;
mod repeats;

pub(super) use caller::{Caller, Retries, Timeout, delay_before_retry, is_retried_by_status};
pub(super) use repeats::{Earlier, Repeats};
