//! What a driver can tell the state machine about an attempt that is still running.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::rate_limits::RateLimits;
use crate::usage::Usage;

/// Something that happened to a running attempt. A driver sends those that its transport knows of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Signal {
    /// Nothing can be sent yet, as while a server restarts. Until [`Sent`](Self::Sent), the attempt's
    /// own timers do not run, and a write that ends here did not happen.
    Queued,
    /// The request has left, so the attempt's timers count from now.
    Sent,
    /// A head, a ping or any other bytes arrived. That restarts only the caller's
    /// [read timeout](super::Recovery::with_read_timeout).
    Bytes,
    /// The target is at work with nothing to show, as when a model thinks in private. That restarts
    /// `first_token_timeout` and `idle_timeout`, but not `timeout`.
    Progress,
    /// Part of the answer arrived. The first attempt to give any wins, and the other is abandoned.
    Content,
    /// The target reported progress of a kind that gives the attempt all its time afresh, up to the `deadline`.
    Renewed,
    /// The caller is not reading, so until [`Resumed`](Self::Resumed) silence is not the target's.
    Stalled,
    /// The attempt waits for its caller, so until [`Resumed`](Self::Resumed) only the `deadline` runs.
    Paused,
    /// Ends a stall or a pause.
    Resumed,
    /// Part of the answer has reached the caller, so this attempt is the last.
    Committed,
    /// The caller has the whole answer, with this remark on it. If the target then keeps quiet instead
    /// of closing, the attempt has succeeded.
    Answered(Option<Failure>),
    /// Whether a write made inside the attempt may be under way. Such an attempt never gets a second
    /// beside it, and if it times out meanwhile, the call ends in doubt.
    WriteInside(bool),
    /// The driver changed the request or its answer, as these words in the report will say. They are logged, so
    /// keep keys and prompts out of them.
    Changed(Cow<'static, str>),
    /// The tokens that the attempt has used so far, in all.
    Usage(Usage),
    /// What the target said of its limits.
    Limits(RateLimits),
}
