//! Lets a gate or a store, on any thread, get the attention of an event loop.

use std::sync::Arc;
use std::task::{Wake, Waker};

use napi::Status;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};

/// A JavaScript function of a call's id. It is weak, so it does not keep a process alive.
pub(crate) type Callback = ThreadsafeFunction<u32, (), u32, Status, false, true>;

struct Addressed {
    callback: Arc<Callback>,
    id: u32,
}

impl Wake for Addressed {
    fn wake(self: Arc<Self>) {
        // It fails only once the loop has ended, and the waiter with it.
        self.callback.call(self.id, ThreadsafeFunctionCallMode::NonBlocking);
    }
}

pub(crate) fn waker(callback: &Arc<Callback>, id: u32) -> Waker {
    Arc::new(Addressed { callback: Arc::clone(callback), id }).into()
}
