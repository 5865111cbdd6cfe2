//! What the person on call sees of a proxy, and how they steer it.
//!
//! The `monitor` hears how each call ends and looks at the gates every second. It keeps a `timeline` for each target
//! of the `target_list`, the `totals`, and the latest `troubled` calls, all bounded. The `document` asks it for a
//! `snapshot` every second, so an open page adds no work to a call.

mod document;
mod monitor;
mod progress;
mod snapshot;
mod state;
mod steering;
mod target_list;
mod timeline;
mod totals;
mod troubled;

pub(crate) use document::DOCUMENT;
pub(crate) use monitor::Monitor;
pub(crate) use progress::Progress;
pub(crate) use snapshot::{Query, TargetView};
pub(crate) use steering::{Refusal, Steer, confirmation};
