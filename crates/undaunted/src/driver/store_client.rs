//! Carries out the machine's requests on the store's threads, and decides nothing.

use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::{Duration, Instant};

use crate::ledger::{Ending, Refusal, Write};
use crate::recovery::write::{StoreReply, StoreRequest};
use crate::store::handle::{Claim, Lease, WriteHandle};
use crate::store::{Store, StoreError};
use crate::sync::lock;

/// Behind a stuck store, each call in the queue would otherwise wait out a timeout of its own in turn.
const MAX_QUEUED: Duration = Duration::from_secs(8);

pub(super) struct StoreClient {
    handle: WriteHandle,
    lease: Mutex<Option<Arc<Lease>>>,
    mailbox: Mutex<Mailbox>,
}

#[derive(Default)]
struct Mailbox {
    reply: Option<StoreReply>,
    waker: Option<Waker>,
}

impl StoreClient {
    pub(super) fn new(store: &Store, write: Write) -> Arc<Self> {
        Self::with(WriteHandle::new(store, write))
    }

    /// The same call, come back after leaving.
    pub(super) fn successor(&self) -> Arc<Self> {
        Self::with(self.handle.successor())
    }

    fn with(handle: WriteHandle) -> Arc<Self> {
        Arc::new(Self { handle, lease: Mutex::default(), mailbox: Mutex::default() })
    }

    pub(super) fn id_and_key(&self) -> Option<(String, String)> {
        self.handle.id_and_key()
    }

    pub(super) fn lease(&self) -> Option<Arc<Lease>> {
        lock(&self.lease).clone()
    }

    fn take_lease(&self) -> Option<Arc<Lease>> {
        lock(&self.lease).take()
    }

    pub(super) fn start(self: &Arc<Self>, request: StoreRequest, may_block: bool) {
        if let StoreRequest::Record(None) = request {
            // The caller is freed at once, however slow the store.
            drop(self.take_lease());
            lock(&self.mailbox).reply = Some(StoreReply::Recorded);
            return;
        }
        let (client, queued) = (Arc::clone(self), Instant::now());
        let job = move || {
            let reply = if queued.elapsed() > MAX_QUEUED && !matches!(request, StoreRequest::Record(_)) {
                Err(format!("the ledger at {} is not keeping up", client.handle.store()))
            } else {
                client.perform(request).map_err(|error| error.to_string())
            };
            let reply = reply.unwrap_or_else(|cause| StoreReply::Refused(Refusal::Unrecorded { cause }));
            let waker = {
                let mut mailbox = lock(&client.mailbox);
                mailbox.reply = Some(reply);
                mailbox.waker.take()
            };
            if let Some(waker) = waker {
                waker.wake();
            }
        };
        if may_block && self.handle.is_next() { job() } else { self.handle.spawn(job) }
    }

    pub(super) fn take_reply(&self, waker: &Waker) -> Option<StoreReply> {
        let mut mailbox = lock(&self.mailbox);
        let reply = mailbox.reply.take();
        mailbox.waker = reply.is_none().then(|| waker.clone());
        reply
    }

    fn perform(&self, request: StoreRequest) -> Result<StoreReply, StoreError> {
        Ok(match request {
            StoreRequest::Claim => match self.handle.claim()? {
                Claim::Run(lease) => {
                    let granted = StoreReply::Granted {
                        doubt: self.handle.unknown(lease.write.clone()),
                        in_doubt: lease.in_doubt,
                    };
                    *lock(&self.lease) = Some(Arc::new(lease));
                    granted
                }
                Claim::Wait => StoreReply::Busy,
                Claim::Done(receipt) => StoreReply::Done(receipt),
                Claim::Refused(refusal) => StoreReply::Refused(refusal),
            },
            StoreRequest::Confirm => {
                if self.lease().map_or(Ok(false), |lease| lease.confirm())? {
                    StoreReply::Confirmed
                } else {
                    drop(self.take_lease());
                    StoreReply::Changed
                }
            }
            StoreRequest::Settle(write, resolution, hook) => {
                self.handle.store().settle(&write, &resolution, hook)?;
                StoreReply::Changed
            }
            StoreRequest::Record(ending) => {
                if let Some((lease, ending)) = self.take_lease().zip(ending)
                    && lease.finish(&ending)
                    && let Err(error) = self.handle.deliver(&lease.write.id)
                {
                    tracing::warn!(%error, "a result was delivered, but the next identical call may get it too");
                }
                StoreReply::Recorded
            }
        })
    }

    /// The caller has its answer, or knows that there is none.
    pub(super) fn leave(&self) {
        self.handle.leave();
    }

    /// The caller has gone without an answer. This queues behind any request under way, so it also
    /// deals with a lease or a result that arrives too late.
    pub(super) fn abandon(self: &Arc<Self>, ending: Option<Ending>) {
        self.handle.leave();
        lock(&self.mailbox).waker = None;
        let client = Arc::clone(self);
        self.handle.spawn(move || {
            if let Some((lease, ending)) = client.take_lease().zip(ending) {
                // This run sent nothing, but the earlier run that it took over from is still in doubt.
                lease.finish(if lease.in_doubt && ending == Ending::Failed { &Ending::Unknown } else { &ending });
            }
            if let Err(error) = client.handle.undeliver() {
                tracing::warn!(%error, "an undelivered result was lost, so a repeat of its write would run");
            }
        });
    }
}
