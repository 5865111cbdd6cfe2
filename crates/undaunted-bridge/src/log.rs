//! Carries the engine's events to the host's log.
//!
//! An event can arise under a lock or on a store's thread, where waiting for an interpreter could deadlock.
//! So it is queued, for a binding to [`take`] when one of its own threads is about to leave the engine.

use std::fmt::{Debug, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

pub use tracing::Level;
use tracing::field::{Field, Visit};
use tracing::{Event, Metadata, Subscriber, span};
use undaunted::text::printable;

const MOST_QUEUED: usize = 1000;

static QUEUE: Mutex<Vec<(Level, String)>> = Mutex::new(Vec::new());
static HAS_LINES: AtomicBool = AtomicBool::new(false);

/// Starts the queue, unless the process has a subscriber of its own. Calling it again does nothing.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| drop(tracing::subscriber::set_global_default(Queueing)));
}

/// The lines logged since the last time. No name or message in one can make it look like two.
pub fn take() -> Vec<(Level, String)> {
    let has_lines = HAS_LINES.load(Ordering::Relaxed) && HAS_LINES.swap(false, Ordering::Acquire);
    has_lines.then(|| with_queue(std::mem::take)).flatten().unwrap_or_default()
}

/// Gives up rather than block, since a fork may have left the lock with a thread that is gone.
fn with_queue<T>(change: impl FnOnce(&mut Vec<(Level, String)>) -> T) -> Option<T> {
    let try_lock = |_| QUEUE.try_lock().inspect_err(|_| std::thread::yield_now()).ok();
    (0..100).find_map(try_lock).map(|mut queue| change(&mut queue))
}

struct Queueing;

impl Subscriber for Queueing {
    /// Only our own events: those of other libraries can hold keys.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("undaunted")
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = Line::default();
        event.record(&mut line);
        let line = (*event.metadata().level(), printable(&(line.message + &line.fields)).into_owned());
        with_queue(|queue| queue.extend((queue.len() < MOST_QUEUED).then_some(line)));
        HAS_LINES.store(true, Ordering::Release);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}

#[derive(Default)]
struct Line {
    message: String,
    fields: String,
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        // Writing to a string cannot fail.
        let _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " {name}={value:?}"),
        };
    }
}
