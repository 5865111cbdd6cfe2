//! What is left of a request for a few seconds, in case its client sends it again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Response;
use tokio::time::{Instant, sleep_until};

use super::caller::Timeout;
use crate::proxy::keys::Fingerprint;
use crate::proxy::limits::MAX_CALLS;
use crate::proxy::reply::{Body, Reply};
use crate::sync::lock;

/// How the same request went the last time.
pub(in crate::proxy) enum Earlier {
    /// Its client was told to ask again, and the call goes on for as long as this is kept.
    Running { answer: BoxFuture<'static, Response<Body>>, timeout: Timeout },
    /// Its client left at a timeout that it had not stated.
    TimedOut(Timeout),
    /// It failed for good. The client's retry, which is the `retry`th from 0, cannot come before `due`.
    Failed { reply: Reply, retry: u32, due: Instant },
}

/// Each entry, with when it expires.
type Table = Mutex<HashMap<Fingerprint, Vec<(Instant, Earlier)>>>;

#[derive(Clone, Default)]
pub(in crate::proxy) struct Repeats(Arc<Table>);

impl Repeats {
    /// Spares a request the hashing of its body.
    pub(in crate::proxy) fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Keeps `earlier` for `time`. Several clients may have sent the same request, so each has its own entry.
    pub(in crate::proxy) fn keep(&self, request: Fingerprint, earlier: Earlier, time: Duration) {
        let (expires, table) = (Instant::now() + time, self.0.clone());
        let (mut entries, Ok(runtime)) = (lock(&self.0), tokio::runtime::Handle::try_current()) else { return };
        if entries.len() < MAX_CALLS {
            entries.entry(request).or_default().push((expires, earlier));
            drop(entries);
            runtime.spawn(async move {
                sleep_until(expires).await;
                take_from(&table, &request, |its, _| its == expires);
            });
        }
    }

    /// The oldest entry of which this request can be the repeat.
    pub(in crate::proxy) fn take(&self, request: &Fingerprint) -> Option<Earlier> {
        let now = Instant::now();
        take_from(&self.0, request, |_, earlier| !matches!(earlier, Earlier::Failed { due, .. } if now < *due))
    }
}

fn take_from(table: &Table, request: &Fingerprint, is_wanted: impl Fn(Instant, &Earlier) -> bool) -> Option<Earlier> {
    let mut table = lock(table);
    let entries = table.get_mut(request)?;
    let (_, earlier) = entries.remove(entries.iter().position(|(expires, earlier)| is_wanted(*expires, earlier))?);
    if entries.is_empty() {
        table.remove(request);
    }
    Some(earlier)
}
