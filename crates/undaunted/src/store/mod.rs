//! Where the ledger's records are kept: in memory, in a SQLite file, or in Redis.
//!
//! A backend only reads and replaces the records under one key, atomically. What the records mean
//! is decided in [`ledger`](crate::ledger), so every backend keeps the same promise.

mod backend;
mod error;
pub(crate) mod handle;
mod history;
mod live_tokens;
mod liveness;
mod location;
mod memory;
mod per_process;
#[cfg(feature = "redis")]
pub(crate) mod redis;
mod session;
mod settling;
mod shared;
mod slot;
#[cfg(feature = "sqlite")]
mod sqlite;
mod workers;

pub use self::error::StoreError;
pub use self::shared::Store;
