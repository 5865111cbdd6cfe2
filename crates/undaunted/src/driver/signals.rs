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

/// One attempt's line to the state machine. A clone is the same line, and may be used from any task.
#[derive(Debug, Clone, Default)]
pub struct Signals(Arc<Mutex<Unread>>);

#[derive(Debug, Default)]
struct Unread {
    signals: Vec<Signal>,
    waker: Option<Waker>,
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

    /// Tells every attempt around the caller whether a write inside it is under way.
    pub(super) fn note_write(is_under_way: bool) {
        POLLING.with_borrow(|polling| polling.iter().for_each(|line| line.send(Signal::WriteInside(is_under_way))));
    }
}
