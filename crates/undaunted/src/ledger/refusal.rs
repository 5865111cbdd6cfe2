//! Why a write was not sent, in words for an operator and in words for a model.

use serde::{Deserialize, Serialize};

use super::unknown::UnknownWrite;

/// Why a write was not sent, or not sent again.
///
/// It displays for an operator, with the store's location and the command that settles the write.
/// [`for_model`](Self::for_model) has neither.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "reason", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refusal {
    /// The write may have taken effect.
    #[error(
        "outcome unknown: `{}` may or may not have taken effect, so it must not be repeated{TO_SETTLE} `{command} \
         --happened` or `{command} --not-happened`",
        write.operation
    )]
    #[non_exhaustive]
    Unknown {
        /// The write in question.
        write: Box<UnknownWrite>,
        /// The `undaunted resolve` command for it, lacking only its last flag.
        command: String,
    },
    /// The write is waiting for an answer, and this call is not its continuation.
    #[error(
        "`{}` is suspended under this key, and only its continuation may go on{TO_ABANDON} `{command} --not-happened`",
        write.operation
    )]
    #[non_exhaustive]
    Suspended {
        /// The write in question.
        write: Box<UnknownWrite>,
        /// The `undaunted resolve` command for it, lacking only its last flag.
        command: String,
    },
    /// The same write is still running for another call, and this one could wait no longer.
    #[error("outcome unknown as yet: the same write is still running, and was not sent again")]
    StillRunning,
    /// The explicit key belongs to a write with other arguments.
    #[error(
        "this key was already used with other arguments, so nothing was sent. Use a new key for a new write, but not \
         for the same one in other words"
    )]
    Conflict,
    /// The store could not record the write.
    #[error("the write was not sent, because it could not be recorded: {cause}")]
    #[non_exhaustive]
    Unrecorded {
        /// What is wrong with the store.
        cause: String,
    },
    /// The explicit key belongs to a write with other arguments, which may have taken effect.
    ///
    /// A check of this call's arguments would say nothing of that write, so `verify` is not asked.
    #[error(
        "outcome unknown: an earlier call of `{}` under this key, with other arguments, is in doubt. It may have \
         taken effect, so this call was not sent{TO_SETTLE} `{command} --happened` or `{command} --not-happened`",
        write.operation
    )]
    #[non_exhaustive]
    Reworded {
        /// The earlier write.
        write: Box<UnknownWrite>,
        /// The `undaunted resolve` command for it, lacking only its last flag.
        command: String,
    },
}

const TO_SETTLE: &str = ". Once a person has checked, they can run";
const TO_ABANDON: &str = ". To abandon it, a person can run";

impl Refusal {
    /// The write whose outcome is unknown, if that is the reason.
    pub fn unknown(&self) -> Option<&UnknownWrite> {
        match self {
            Self::Unknown { write, .. } => Some(write),
            _ => None,
        }
    }

    /// A message for a model, which may repeat it to a customer: it names no file and no command.
    /// `cause` is the text of the error that the attempt ended with, if one was made.
    pub fn for_model(&self, cause: Option<&str>) -> String {
        const LEAVE_IT: &str = "Do not try it again in any form. Tell the user that a person needs to check it.";
        let message = match self {
            Self::Unknown { write, .. } => format!(
                "outcome unknown: `{}` may or may not have taken effect, so it must not be repeated. {LEAVE_IT}",
                write.operation
            ),
            Self::Reworded { write, .. } => format!(
                "outcome unknown: an earlier call of `{}` for the same thing is in doubt. It may have taken effect, so \
                 this call was not sent. {LEAVE_IT}",
                write.operation
            ),
            Self::Suspended { write, .. } => format!(
                "an earlier call of `{}` for the same thing is suspended until a person answers it, so this call was \
                 not sent.",
                write.operation
            ),
            Self::StillRunning => format!("{self}."),
            Self::Conflict => "the same thing was already asked for with other arguments, so this call was not sent. \
                               Do not reword it; tell the user."
                .to_owned(),
            Self::Unrecorded { .. } => {
                "the write was not sent, because it could not be recorded. It can be tried again later.".to_owned()
            }
        };
        match cause {
            Some(cause) => format!("Error: {message} The attempt ended with: {}", without_operator_text(cause)),
            None => format!("Error: {message}"),
        }
    }
}

/// The start of an error's text, short of anything that it quotes from a refusal meant for an operator. A call
/// around a write fails with such text, wrapped in whatever error the user's code makes of it.
pub fn without_operator_text(cause: &str) -> &str {
    const LONGEST: usize = 1000;
    const UNRECORDED: &str = "it could not be recorded";
    let ends = [cause.find(TO_SETTLE), cause.find(TO_ABANDON), cause.find(UNRECORDED).map(|at| at + UNRECORDED.len())];
    &cause[..ends.into_iter().flatten().fold(cause.floor_char_boundary(LONGEST), usize::min)]
}
