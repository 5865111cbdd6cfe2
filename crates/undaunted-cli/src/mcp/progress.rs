//! A call's signs of life, which are progress and questions to the user, for the state machine and for the client.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use undaunted::driver::Signals;
use undaunted::recovery::Signal;

use super::wire::{Id, Message};
use crate::sync::lock;

/// What the client has been told of a call's progress, over all its attempts.
pub(super) struct Progress {
    token: Option<Id>,
    highest: Mutex<Option<f64>>,
    /// The caller has gone, so progress is of interest only to us.
    is_muted: AtomicBool,
}

impl Progress {
    pub(super) fn of(request: &Message) -> Arc<Self> {
        let token = request.raw(&["_meta", "progressToken"]).map(Id::new);
        Arc::new(Self { token, highest: Mutex::default(), is_muted: AtomicBool::default() })
    }

    pub(super) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub(super) fn mute(&self) {
        self.is_muted.store(true, Ordering::Relaxed);
    }

    pub(super) fn track(self: &Arc<Self>, signals: Signals) -> Arc<ProgressTracker> {
        let base = *lock(&self.highest);
        Arc::new(ProgressTracker { call: self.clone(), base, signals, open_questions: AtomicUsize::default() })
    }
}

/// Follows one attempt.
pub(super) struct ProgressTracker {
    call: Arc<Progress>,
    /// The highest progress of the attempts before it.
    base: Option<f64>,
    signals: Signals,
    open_questions: AtomicUsize,
}

impl ProgressTracker {
    /// For a request that no state machine is timing.
    pub(super) fn untimed(request: &Message) -> Arc<Self> {
        Progress::of(request).track(Signals::default())
    }

    pub(super) fn token(&self) -> Option<&Id> {
        self.call.token.as_ref()
    }

    pub(super) fn mute(&self) {
        self.call.mute();
    }

    pub(super) fn is_paused(&self) -> bool {
        self.open_questions.load(Ordering::Relaxed) > 0
    }

    /// Takes note of progress, and returns what the client should be told.
    ///
    /// A retry counts from the start again, but progress for a token must keep rising. Leaving the repeats out
    /// would let the client's own timer run down, so a retry's figures are added to those already told.
    pub(super) fn handle_progress(&self, mut notice: Message) -> Option<Message> {
        self.signals.send(Signal::Renewed);
        if let Some(base) = self.base {
            for field in ["progress", "total"] {
                if let Some(figure) = notice.get::<f64>(&[field]) {
                    notice = notice.with(&[field], &(base + figure).min(f64::MAX).to_string());
                }
            }
        }
        let (progress, mut highest) = (notice.get::<f64>(&["progress"]), lock(&self.call.highest));
        let rises = progress > *highest;
        if rises {
            *highest = progress;
        }
        (!self.call.is_muted.load(Ordering::Relaxed) && (rises || self.base.is_none())).then_some(notice)
    }

    pub(super) fn pause(self: &Arc<Self>) -> Pause {
        if self.open_questions.fetch_add(1, Ordering::Relaxed) == 0 {
            self.signals.send(Signal::Paused);
        }
        Pause(self.clone())
    }
}

/// Stops an attempt's timers until it is dropped. They then start afresh.
pub(super) struct Pause(Arc<ProgressTracker>);

impl Drop for Pause {
    fn drop(&mut self) {
        if self.0.open_questions.fetch_sub(1, Ordering::Relaxed) == 1 {
            self.0.signals.send(Signal::Resumed);
            self.0.signals.send(Signal::Renewed);
        }
    }
}
