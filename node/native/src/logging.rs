//! Hands the engine's log to JavaScript.

use napi_derive::napi;
use undaunted_bridge::log;

/// The lines logged since the last time, each as its level and its text.
#[napi]
pub fn take_log() -> Vec<(String, String)> {
    log::take().into_iter().map(|(level, line)| (level.as_str().to_lowercase(), line)).collect()
}

/// The text, with nothing in it that could forge a line of a log.
#[napi]
pub fn printable(text: String) -> String {
    undaunted::text::printable(&text).into_owned()
}
