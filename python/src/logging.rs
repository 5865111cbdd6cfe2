//! Carries the engine's events to Python's logger "undaunted".
//!
//! An event can arise under a lock or on a store's thread, where waiting for the GIL could deadlock.
//! So it is queued, and handed over when a Python thread is next about to leave this module.

use std::fmt::{Debug, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

use pyo3::prelude::*;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber, span};

const MOST_QUEUED: usize = 1000;

static QUEUE: Mutex<Vec<(u8, String)>> = Mutex::new(Vec::new());
static HAS_LINES: AtomicBool = AtomicBool::new(false);

/// Not done on import, since the command installs a subscriber of its own.
pub(crate) fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| drop(tracing::subscriber::set_global_default(Queueing)));
}

#[pyfunction]
pub(crate) fn flush_log(py: Python<'_>) -> PyResult<()> {
    if !HAS_LINES.load(Ordering::Relaxed) || !HAS_LINES.swap(false, Ordering::Acquire) {
        return Ok(());
    }
    let logger = py.import("logging")?.call_method1("getLogger", ("undaunted",))?;
    for (level, line) in with_queue(std::mem::take).unwrap_or_default() {
        logger.call_method1("log", (level, line))?;
    }
    Ok(())
}

/// Gives up rather than block, since a fork may have left the lock with a thread that is gone.
fn with_queue<T>(change: impl FnOnce(&mut Vec<(u8, String)>) -> T) -> Option<T> {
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
        let level = match *event.metadata().level() {
            Level::ERROR => 40,
            Level::WARN => 30,
            Level::INFO => 20,
            _ => 10,
        };
        let mut line = Line::default();
        event.record(&mut line);
        with_queue(|queue| queue.extend((queue.len() < MOST_QUEUED).then(|| (level, line.message + &line.fields))));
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
