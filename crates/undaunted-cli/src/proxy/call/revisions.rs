//! A call's request, and what has become of it for each target that refused it.

use undaunted::dialect::translate::{Continuation, Setting, Translation};

use crate::proxy::limits::Share;
use crate::proxy::request::Payload;

#[derive(Default)]
pub(super) struct Revisions {
    pub(super) original: Payload,
    /// By the index of the target. Another may have room for the whole history, or find nothing wrong with it.
    by_target: Vec<(usize, Revision)>,
    /// Only on a route that continues cut streams.
    pub(super) told: Option<Box<Told>>,
}

#[derive(Default, Clone)]
pub(super) struct Revision {
    pub(super) payload: Option<Payload>,
    pub(super) is_compacted: bool,
    pub(super) repairs: u8,
    pub(super) refused: Vec<Setting>,
    /// Of the latest attempt.
    pub(super) translation: Option<Translation>,
    pub(super) has_unpaired_calls: bool,
    pub(super) was_prefilled: bool,
    pub(super) refuses_prefill: bool,
}

/// What the client has been sent of a stream.
pub(super) struct Told {
    pub(super) events: Vec<u8>,
    pub(super) share: Share,
    /// Some events have gone since `continuation` was made.
    pub(super) has_grown: bool,
    pub(super) continuation: Option<Continuation>,
}

impl Revisions {
    pub(super) fn new(original: Payload) -> Self {
        Self { original, ..Self::default() }
    }

    pub(super) fn get(&self, index: usize) -> Option<&Revision> {
        self.by_target.iter().find(|(target, _)| *target == index).map(|(_, revision)| revision)
    }

    pub(super) fn get_mut(&mut self, index: usize) -> &mut Revision {
        let place = self.by_target.iter().position(|(target, _)| *target == index).unwrap_or(self.by_target.len());
        if place == self.by_target.len() {
            self.by_target.push((index, Revision::default()));
        }
        &mut self.by_target[place].1
    }

    pub(super) fn payload(&self, index: usize) -> &Payload {
        self.get(index).and_then(|revision| revision.payload.as_ref()).unwrap_or(&self.original)
    }

    pub(super) fn continuation(&self) -> Option<&Continuation> {
        self.told.as_ref()?.continuation.as_ref()
    }

    /// Notes events that are going to the client. A stream too long to remember cannot be continued.
    pub(super) fn note_told(&mut self, events: &[u8]) {
        let Some(told) = &mut self.told else { return };
        if told.share.resize(told.events.len() + events.len()).is_err() {
            self.told = None;
            return self.forget_request();
        }
        told.events.extend_from_slice(events);
        told.has_grown = true;
    }

    /// Drops the request, unless it may yet be continued.
    pub(super) fn forget_request(&mut self) {
        if self.told.is_none() {
            self.original = Payload::default();
            self.by_target.iter_mut().for_each(|(_, revision)| revision.payload = None);
        }
    }
}
