//! What can be wrong with an answer that reports no error.

use serde::de::IgnoredAny;

use crate::dialect::json::Field;
use crate::failure::{Circumstance, Failure, Kind};

/// The failure of a response that claims success and holds no answer, such as a login page.
pub fn no_answer() -> Failure {
    Failure::new(Kind::ServerError).with_reason("the response holds no answer in this API's shape").as_guess()
}

pub(crate) fn cut_short() -> Failure {
    Failure::new(Kind::Network).with_reason("the answer stopped before its end")
}

/// The failure of a well-formed answer that an agent could not go on from.
pub(crate) fn flaw(is_empty: bool, has_malformed_call: bool) -> Option<Failure> {
    let reason = match (has_malformed_call, is_empty) {
        (true, _) => "a tool call's arguments do not parse",
        (_, true) => "the answer is empty",
        _ => return None,
    };
    Some(Failure::new(Kind::ServerError).with_circumstance(Circumstance::Suspect).with_reason(reason))
}

/// Whether a tool can be called with these arguments. Many servers give none at all for a tool that takes none.
pub(crate) fn are_usable(arguments: &str) -> bool {
    arguments.trim().is_empty() || serde_json::from_str::<IgnoredAny>(arguments).is_ok()
}

/// As [`are_usable`], for a field that holds the arguments as text or as an object.
pub(crate) fn holds_usable_arguments(field: Field<'_>) -> bool {
    !field.json().starts_with('"') || field.parse::<String>().is_none_or(|text| are_usable(&text))
}

/// The failure of the first of several choices, if all of them have one.
pub(crate) fn unless_any_is_good(mut failures: impl Iterator<Item = Option<Failure>>) -> Option<Failure> {
    let first = failures.next()??;
    failures.all(|failure| failure.is_some()).then_some(first)
}
