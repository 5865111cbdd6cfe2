//! What a call and its binding say to each other. Times are seconds from now.

use serde::{Deserialize, Serialize};
use undaunted::Failure;

/// The next thing for a binding to do.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "step")]
pub enum Step {
    /// Make this attempt, beside any that is running, and poll again.
    Attempt(Order),
    /// Stop waiting for an attempt.
    Abandon {
        /// Which.
        number: u32,
        /// If not, it lost to another.
        timed_out: bool,
        /// A write may go on this long. Report its end as usual, or [`forget`](crate::Call::forget) it after that.
        grace: Option<f64>,
    },
    /// Poll again after this long, when woken, or when an attempt ends.
    Wait {
        /// With `None`, time alone changes nothing.
        seconds: Option<f64>,
    },
    /// A failure was not the end. Tell the user, and poll again.
    Retrying {
        /// The number of the attempt that failed.
        attempt: u32,
        /// Where it was sent.
        target: String,
        /// Where the next is expected to go.
        next_target: String,
        /// How it failed.
        failure: Failure,
        /// When the next is expected.
        wait: f64,
    },
    /// Try to mend the request, and answer with [`repaired`](crate::Call::repaired).
    Repair {
        /// The index of the target that refused it.
        target: usize,
        /// Whether a shorter history would help.
        is_too_long: bool,
    },
    /// Find out whether the write happened, and answer with [`verdict`](crate::Call::verdict).
    Verify {
        /// The write's key.
        key: Option<String>,
        /// How long the check may take before it counts as unable to tell.
        seconds: Option<f64>,
    },
    /// The call is over.
    Finish {
        /// The attempt whose answer the caller is to get, if there is one.
        winner: Option<u32>,
    },
}

/// An attempt to make.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Order {
    /// 0 for the primary, 1 for the first fallback, and so on.
    pub target: usize,
    /// Names the attempt in all that is said of it.
    pub number: u32,
    /// Its time limit, to quote in an error. The call keeps the timer.
    pub timeout: Option<f64>,
    /// For a write, the key to give its receiver.
    pub key: Option<String>,
}

/// Something that happened to a running attempt. Most are those of [`undaunted::recovery::Signal`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// Something arrived that shows no progress.
    Bytes,
    /// The target is at work with nothing to show.
    Progress,
    /// Part of the answer arrived, which wins any race.
    Content,
    /// Part of the answer is about to reach the caller.
    Committed,
    /// The answer is whole. Follow this with [`Stalled`](Self::Stalled), and end the stream yourself if it stays
    /// silent for the [`time_left`](crate::Call::time_left) in between.
    Answered,
    /// Silence is no sign of trouble for now.
    Stalled,
    /// The attempt waits for its caller.
    Paused,
    /// Ends a stall or a pause.
    Resumed,
    /// A write is about to start inside the attempt.
    WriteBegan,
    /// One such write has ended, and is not in doubt.
    WriteSettled,
}

/// All that a binding knows of an attempt's error. Only `failure` is required.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AttemptError {
    /// As it was classified, by nobody's rules.
    pub(crate) failure: Failure,
    /// Those of the response, for its rate limits.
    #[serde(default)]
    pub(crate) headers: Vec<(String, String)>,
    /// The response's body or the error's text, for the policy's `rules`. Without it, they have been applied.
    pub(crate) body: Option<String>,
    /// What a function of the user's classified it as.
    pub(crate) ruling: Option<Failure>,
    /// Whether a function of the user's says to retry it.
    pub(crate) retry: Option<bool>,
    /// For a write, what a repeat is to get if this was its definite answer.
    #[serde(default)]
    pub(crate) stored_text: String,
}
