//! A call's signs of life, over all its attempts: progress, and questions to the user.

use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::wire::{Id, Message};
use crate::sync::lock;

#[derive(Debug)]
pub(super) struct ProgressTracker {
    token: Option<Id>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    last: Instant,
    open_questions: usize,
    /// The highest progress that the client has been told of.
    told: Option<f64>,
    /// What `told` was when this attempt began.
    base: Option<f64>,
    /// The caller has gone, so progress is of interest only to us.
    muted: bool,
}

impl ProgressTracker {
    pub(super) fn of(request: &Message) -> Arc<Self> {
        let state = State { last: Instant::now(), open_questions: 0, told: None, base: None, muted: false };
        Arc::new(Self { token: request.raw(&["_meta", "progressToken"]).map(Id::new), state: Mutex::new(state) })
    }

    pub(super) fn token(&self) -> Option<&Id> {
        self.token.as_ref()
    }

    /// The latest sign of life, which is now while the server waits for an answer.
    pub(super) fn last(&self) -> Instant {
        let state = lock(&self.state);
        if state.open_questions > 0 { Instant::now() } else { state.last }
    }

    pub(super) fn is_paused(&self) -> bool {
        lock(&self.state).open_questions > 0
    }

    pub(super) fn begin_attempt(&self) {
        let mut state = lock(&self.state);
        state.base = state.told;
    }

    pub(super) fn mute(&self) {
        lock(&self.state).muted = true;
    }

    /// Takes note of progress, and returns what the client should be told.
    ///
    /// A retry counts from the start again, but progress for a token must keep rising. Leaving the repeats out
    /// would let the client's own timer run down, so a retry's figures are added to those already told.
    pub(super) fn handle_progress(&self, mut notice: Message) -> Option<Message> {
        let mut state = lock(&self.state);
        state.last = Instant::now();
        if let Some(base) = state.base {
            for field in ["progress", "total"] {
                if let Some(figure) = notice.get::<f64>(&[field]) {
                    notice = notice.with(&[field], &(base + figure).min(f64::MAX).to_string());
                }
            }
        }
        let progress = notice.get::<f64>(&["progress"]);
        let rises = progress > state.told;
        if rises {
            state.told = progress;
        }
        (!state.muted && (rises || state.base.is_none())).then_some(notice)
    }

    pub(super) fn pause(self: &Arc<Self>) -> Pause {
        lock(&self.state).open_questions += 1;
        Pause(self.clone())
    }
}

/// Stops a call's clock until it is dropped.
pub(super) struct Pause(Arc<ProgressTracker>);

impl Drop for Pause {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.open_questions -= 1;
        state.last = Instant::now();
    }
}
