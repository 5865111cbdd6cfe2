//! Finds the request that an error with a null id belongs to, where all responses share one stream.
//!
//! A server that cannot read a request's id answers with none. So does a careless one to a notification, and that
//! must not fail a request that is still running.

use std::collections::HashSet;

use crate::mcp::wire::{Id, Message};

const PARSE_ERROR: i64 = -32700;
const METHOD_NOT_FOUND: i64 = -32601;

#[derive(Default)]
pub(super) struct UnnamedErrors {
    /// How many notifications and responses have gone to the server.
    told: u64,
    /// How many of those it has got past, as its answer to a later request shows.
    passed: u64,
    errors: Vec<Message>,
    /// The requests that `errors` may belong to, and that have had no answer of their own.
    suspects: HashSet<Id>,
    is_certain: bool,
}

/// An error, and the request that it is taken to answer.
pub(super) struct Match {
    pub(super) id: Id,
    pub(super) error: Message,
    /// If not, the error may have been about something else, and the request may yet run.
    pub(super) is_certain: bool,
}

impl UnnamedErrors {
    pub(super) fn told(&self) -> u64 {
        self.told
    }

    pub(super) fn note_told(&mut self) {
        self.told += 1;
    }

    pub(super) fn handle_error(&mut self, error: Message, in_flight: impl Iterator<Item = Id>) -> Vec<Match> {
        let has_other_cause = self.passed < self.told && error.error_code() != Some(PARSE_ERROR);
        if has_other_cause && is_about_a_notification(&error) {
            return Vec::new();
        }
        self.suspects.extend(in_flight);
        self.is_certain = !has_other_cause && self.errors.is_empty();
        self.errors.push(error);
        self.matches()
    }

    /// A request that has had an answer of its own is no suspect, which may leave only one.
    pub(super) fn handle_answer(&mut self, id: &Id, told_before: u64) -> Vec<Match> {
        self.passed = self.passed.max(told_before);
        if self.suspects.remove(id) { self.matches() } else { Vec::new() }
    }

    /// The error may have been about this abandoned request, so it can no longer be matched with any of the others.
    pub(super) fn abandon(&mut self, id: &Id) {
        if self.suspects.contains(id) {
            self.suspects.clear();
            self.errors.clear();
        }
    }

    fn matches(&mut self) -> Vec<Match> {
        if self.suspects.len() > self.errors.len() {
            return Vec::new();
        }
        let mut ids: Vec<_> = self.suspects.drain().collect();
        // Our ids rise, and a server most often answers in order.
        ids.sort_by_key(|id| id.as_json().parse::<u64>().ok());
        let is_certain = self.is_certain;
        ids.into_iter().zip(self.errors.drain(..)).map(|(id, error)| Match { id, error, is_certain }).collect()
    }
}

fn is_about_a_notification(error: &Message) -> bool {
    error.error_code() == Some(METHOD_NOT_FOUND) || error.as_str().to_lowercase().contains("notification")
}
