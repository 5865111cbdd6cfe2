//! How a running attempt tells the state machine what happens to it.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use crate::recovery::Signal;
use crate::sync::lock;

thread_local! {
    /// The attempts that are being polled on this thread, outermost first.
    static POLLING: RefCell<Vec<Signals>> = const { RefCell::new(Vec::new()) };
}

/// One attempt's channel to the state machine. A clone is the same channel, and may be used from any task.
#[derive(Debug, Clone, Default)]
pub struct Signals(Arc<Mutex<Unread>>);

#[derive(Debug, Default)]
struct Unread {
    signals: Vec<Signal>,
    waker: Option<Waker>,
    writes_inside: u32,
}

impl Signals {
    /// Tells the machine. It never blocks, and does nothing once the attempt is over.
    pub fn send(&self, signal: Signal) {
        let mut unread = lock(&self.0);
        if unread.signals.last() != Some(&signal) {
            unread.signals.push(signal);
        }
        if let Some(waker) = unread.waker.take() {
            drop(unread);
            waker.wake();
        }
    }

    /// What has been sent since the last time of asking. `waker` is woken by the next.
    pub(super) fn take(&self, waker: Option<&Waker>) -> Vec<Signal> {
        let mut unread = lock(&self.0);
        unread.waker = waker.cloned();
        std::mem::take(&mut unread.signals)
    }

    /// Runs a part of the attempt, so that a write which begins inside it can [say so](Self::note_write).
    pub(super) fn around<R>(&self, poll: impl FnOnce() -> R) -> R {
        struct Leave;

        impl Drop for Leave {
            fn drop(&mut self) {
                POLLING.with_borrow_mut(Vec::pop);
            }
        }

        POLLING.with_borrow_mut(|polling| polling.push(self.clone()));
        let _leave = Leave;
        poll()
    }

    /// Tells every attempt around the caller that a write inside it has begun, or that one is settled.
    pub(super) fn note_write(has_begun: bool) {
        POLLING.with_borrow(|polling| {
            for line in polling {
                let mut unread = lock(&line.0);
                unread.writes_inside = unread.writes_inside.saturating_add_signed(if has_begun { 1 } else { -1 });
                let signal = Signal::WriteInside(unread.writes_inside > 0);
                drop(unread);
                line.send(signal);
            }
        });
    }

    /// Runs `drop_attempt`, and says whether that left a write running. The fast path has no `Signals`, and
    /// this lets it find out only when an attempt times out.
    pub(crate) fn leaves_a_write(drop_attempt: impl FnOnce()) -> bool {
        let line = Self::default();
        line.around(drop_attempt);
        lock(&line.0).writes_inside > 0
    }
}
