//! What a failed attempt may have left behind, and so whether it may be sent again.

use crate::failure::{Circumstance, Delivery, Failure};

/// Whether repeating an operation can do harm.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// Repeating it is harmless.
    #[default]
    Safe,
    /// A function with side effects. It may charge a card and then meet a 429 while sending the
    /// receipt, so its errors prove nothing unless they say [`Failure::not_applied`].
    Write,
    /// A write that makes one request, so that a refusal of that request shows nothing happened.
    SingleRequestWrite,
}

/// What a failed attempt left behind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Consequence {
    /// Nothing, or nothing that matters: it may be sent again, anywhere.
    Nothing,
    /// The write ran to its end, and the error is its answer.
    Answer,
    /// The write may have happened.
    Doubt,
}

impl Effect {
    /// Reads the failure as classified, since no policy's wish to retry can change what happened.
    pub(super) fn consequence(self, failure: &Failure) -> Consequence {
        let turned_away = self == Self::SingleRequestWrite && failure.delivery != Delivery::Unknown;
        if failure.is(Circumstance::InDoubt) {
            Consequence::Doubt
        } else if self == Self::Safe || turned_away || failure.is(Circumstance::NotApplied) {
            Consequence::Nothing
        } else if failure.is_definite() {
            Consequence::Answer
        } else {
            Consequence::Doubt
        }
    }
}
