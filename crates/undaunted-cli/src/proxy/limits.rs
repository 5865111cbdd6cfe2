//! The stated limits, and the account of bytes held in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The most that is kept of one request, one response, or the held part of one stream.
pub(super) const MAX_BODY: usize = 64 << 20;
/// The most calls in progress, whether sending or waiting.
pub(super) const MAX_CALLS: usize = 10_000;

/// A fixed amount of something, from which calls take shares.
#[derive(Debug, Clone)]
pub(super) struct Budget(Arc<Account>);

#[derive(Debug)]
struct Account {
    available: AtomicUsize,
    turn: Arc<Semaphore>,
}

/// A part of a [`Budget`], given back when dropped.
#[derive(Debug)]
pub(super) struct Share {
    budget: Budget,
    size: usize,
}

/// Why some bytes cannot be held.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Excess {
    /// They pass [`MAX_BODY`].
    Body,
    /// The budget is used up.
    Memory,
}

impl Budget {
    pub(super) fn new(size: usize) -> Self {
        Self(Arc::new(Account { available: size.into(), turn: Arc::new(Semaphore::new(1)) }))
    }

    pub(super) fn available(&self) -> usize {
        self.0.available.load(Ordering::Relaxed)
    }

    /// Waits until nobody else has the turn, for work that takes much of the budget.
    pub(super) async fn turn(&self) -> Option<OwnedSemaphorePermit> {
        self.0.turn.clone().acquire_owned().await.ok()
    }

    /// An empty share.
    pub(super) fn share(&self) -> Share {
        Share { budget: self.clone(), size: 0 }
    }

    /// A share of `size`, if that much is left.
    pub(super) fn take(&self, size: usize) -> Result<Share, Excess> {
        let mut share = self.share();
        share.resize(size).map(|()| share)
    }
}

impl Share {
    pub(super) fn resize(&mut self, size: usize) -> Result<(), Excess> {
        if size > MAX_BODY {
            return Err(Excess::Body);
        }
        let exchange = |available: usize| (available + self.size).checked_sub(size);
        self.budget
            .0
            .available
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, exchange)
            .map_err(|_| Excess::Memory)?;
        self.size = size;
        Ok(())
    }

    /// Ties the share to `bytes`, so that they count until their last clone is sent or dropped.
    pub(super) fn attach(self, bytes: impl AsRef<[u8]> + Send + 'static) -> Bytes {
        struct Counted<B> {
            bytes: B,
            _share: Share,
        }
        impl<B: AsRef<[u8]>> AsRef<[u8]> for Counted<B> {
            fn as_ref(&self) -> &[u8] {
                self.bytes.as_ref()
            }
        }
        Bytes::from_owner(Counted { bytes, _share: self })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.0.available.fetch_add(self.size, Ordering::Relaxed);
    }
}

/// A body being gathered within the limits.
pub(super) struct Gathered {
    /// The only piece so far. Most bodies have no other, and are never copied.
    first: Bytes,
    joined: Vec<u8>,
    announced: usize,
    share: Share,
}

impl Gathered {
    /// Refuses at once a body whose `announced` length cannot fit. Only bytes that arrive are counted, so
    /// announcing a large body takes nothing from other callers.
    pub(super) fn new(budget: &Budget, announced: u64) -> Result<Self, Excess> {
        match usize::try_from(announced) {
            Ok(announced @ ..=MAX_BODY) if announced > budget.available() => Err(Excess::Memory),
            Ok(announced @ ..=MAX_BODY) => {
                Ok(Self { first: Bytes::new(), joined: Vec::new(), announced, share: budget.share() })
            }
            _ => Err(Excess::Body),
        }
    }

    pub(super) fn push(&mut self, chunk: &Bytes) -> Result<(), Excess> {
        let is_first = self.share.size == 0;
        self.share.resize(self.share.size + chunk.len())?;
        if is_first {
            self.first = chunk.clone();
        } else {
            self.joined.reserve(self.announced.saturating_sub(self.joined.len()));
            self.joined.extend_from_slice(&std::mem::take(&mut self.first));
            self.joined.extend_from_slice(chunk);
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Bytes {
        if self.joined.is_empty() { self.share.attach(self.first) } else { self.share.attach(self.joined) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_count_until_their_last_clone_is_dropped() {
        let budget = Budget::new(10);
        let mut gathered = Gathered::new(&budget, 0).unwrap();
        gathered.push(&"1234567".into()).unwrap();
        assert_eq!(gathered.push(&"8901".into()), Err(Excess::Memory));
        let clone = gathered.finish().slice(..1);
        assert_eq!(budget.available(), 3);
        drop(clone);
        assert_eq!(budget.available(), 10);
    }
}
