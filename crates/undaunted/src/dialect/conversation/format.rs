//! What each API supplies: one reader and one writer, so that none knows of another.

use super::answer::{Answer, Stop};
use super::events::{Events, Position, Step};
use super::recipient::Recipient;
use super::repair::Grammar;
use super::request::Request;
use super::untranslatable::Result;
use crate::dialect::json::{Json, Out, Text};
use crate::failure::{Circumstance, Failure, Kind};

/// The reading of an answer, or of one of its events.
pub(crate) type Read = std::result::Result<(), Failure>;

pub(crate) struct Format {
    /// What reports call it.
    pub(crate) name: &'static str,
    pub(crate) read_request: for<'a> fn(Json<'a>, &mut Request<'a>) -> Result,
    pub(crate) write_request: fn(&Request<'_>, &mut Recipient<'_>, &mut Out) -> Result,
    pub(crate) read_answer: fn(Json<'_>, &mut Answer) -> Read,
    pub(crate) read_event: fn(Json<'_>, &mut Answer) -> Read,
    /// Its streams end with an event of their own, for which a gateway's `[DONE]` cannot stand in.
    pub(crate) has_closing_event: bool,
    pub(crate) write_answer: fn(&Answer, &mut Out) -> Read,
    pub(crate) write_step: fn(&Answer, Step<'_>, &mut Events),
    /// Notes an event that the client was sent. `None` if a continuation cannot follow that event.
    pub(crate) follow_event: fn(Json<'_>, &mut Answer, &mut Position) -> Option<()>,
    /// Writes a message of the assistant's, or of the user's, that holds only this text.
    pub(crate) write_message: fn(bool, Text<'_>, &mut Out),
    /// Whether a model of this name may carry on a last turn of the assistant's.
    pub(crate) takes_prefill: fn(&str) -> bool,
    pub(crate) grammar: Grammar,
}

impl Format {
    /// Writes a message of a request's history. Responses takes a bare string for the user's only message.
    pub(crate) fn copy_message(&self, message: Json<'_>, out: &mut Out) {
        match message.text() {
            Some(text) => (self.write_message)(false, text, out),
            None => out.put(&message),
        }
    }
}

/// How an answer stopped, from the failure that its finish reason reports. An abort is an error.
pub(crate) fn stop_of(failure: Option<Failure>) -> std::result::Result<Stop, Failure> {
    match failure {
        None => Ok(Stop::Finished),
        Some(failure) if failure.is(Circumstance::Answered) && failure.kind == Kind::OutputTruncated => {
            Ok(Stop::Length)
        }
        Some(failure) if failure.is(Circumstance::Answered) && failure.kind == Kind::ContentBlocked => {
            Ok(Stop::Blocked)
        }
        // What is left of such an answer cannot be handed over, as it could in its own format.
        Some(failure) => {
            Err(Failure { circumstance: failure.circumstance.map(|_| Circumstance::BadSample), ..failure })
        }
    }
}

/// The failure of an answer that holds something which the client's format has no place for.
pub(crate) fn foreign_content() -> Failure {
    let failure = Failure::new(Kind::Other).with_action(crate::Action::Switch);
    failure.with_reason("the answer holds something that cannot be translated")
}

/// The failure of an answer whose call has arguments that the client's format cannot hold.
pub(crate) fn malformed_call() -> Failure {
    let failure = Failure::new(Kind::ServerError).with_circumstance(Circumstance::BadSample);
    failure.with_reason("a tool call's arguments do not parse")
}
