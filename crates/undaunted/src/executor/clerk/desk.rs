//! Carries out the machine's duties on the store's threads, and decides nothing.

use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::{Duration, Instant};

use crate::ledger::{Ending, Refusal, Write};
use crate::recovery::write::{Duty, Reply};
use crate::store::ticket::{Claim, Lease, Ticket};
use crate::store::{Store, StoreError};
use crate::sync::lock;

/// Behind a stuck store, each call in the queue would otherwise wait out a timeout of its own in turn.
const MAX_QUEUED: Duration = Duration::from_secs(8);

pub(super) struct Desk {
    ticket: Ticket,
    lease: Mutex<Option<Arc<Lease>>>,
    tray: Mutex<Tray>,
}

#[derive(Default)]
struct Tray {
    reply: Option<Reply>,
    waker: Option<Waker>,
}

impl Desk {
    pub(super) fn new(store: &Store, write: Write) -> Arc<Self> {
        Self::with(Ticket::new(store, write))
    }

    /// The same call, come back after leaving.
    pub(super) fn successor(&self) -> Arc<Self> {
        Self::with(self.ticket.successor())
    }

    fn with(ticket: Ticket) -> Arc<Self> {
        Arc::new(Self { ticket, lease: Mutex::default(), tray: Mutex::default() })
    }

    pub(super) fn lease(&self) -> Option<Arc<Lease>> {
        lock(&self.lease).clone()
    }

    fn take_lease(&self) -> Option<Arc<Lease>> {
        lock(&self.lease).take()
    }

    pub(super) fn start(self: &Arc<Self>, duty: Duty, may_block: bool) {
        if let Duty::Record(None) = duty {
            // The caller is freed at once, however slow the store.
            drop(self.take_lease());
            lock(&self.tray).reply = Some(Reply::Recorded);
            return;
        }
        let (desk, queued) = (Arc::clone(self), Instant::now());
        let job = move || {
            let reply = if queued.elapsed() > MAX_QUEUED && !matches!(duty, Duty::Record(_)) {
                Err(format!("the ledger at {} is not keeping up", desk.ticket.store()))
            } else {
                desk.perform(duty).map_err(|error| error.to_string())
            };
            let reply = reply.unwrap_or_else(|cause| Reply::Refused(Refusal::Unrecorded { cause }));
            let waker = {
                let mut tray = lock(&desk.tray);
                tray.reply = Some(reply);
                tray.waker.take()
            };
            if let Some(waker) = waker {
                waker.wake();
            }
        };
        if may_block && self.ticket.is_next() { job() } else { self.ticket.spawn(job) }
    }

    pub(super) fn take_reply(&self, waker: &Waker) -> Option<Reply> {
        let mut tray = lock(&self.tray);
        let reply = tray.reply.take();
        tray.waker = reply.is_none().then(|| waker.clone());
        reply
    }

    fn perform(&self, duty: Duty) -> Result<Reply, StoreError> {
        Ok(match duty {
            Duty::Claim => match self.ticket.claim()? {
                Claim::Run(lease) => {
                    let granted =
                        Reply::Granted { doubt: self.ticket.unknown(lease.write.clone()), in_doubt: lease.in_doubt };
                    *lock(&self.lease) = Some(Arc::new(lease));
                    granted
                }
                Claim::Wait => Reply::Busy,
                Claim::Done(receipt) => Reply::Done(receipt),
                Claim::Refused(refusal) => Reply::Refused(refusal),
            },
            Duty::Confirm => {
                if self.lease().map_or(Ok(false), |lease| lease.confirm())? {
                    Reply::Confirmed
                } else {
                    drop(self.take_lease());
                    Reply::Changed
                }
            }
            Duty::Settle(write, resolution) => {
                self.ticket.store().settle(&write, &resolution)?;
                Reply::Changed
            }
            Duty::Record(ending) => {
                if let Some((lease, ending)) = self.take_lease().zip(ending)
                    && lease.finish(&ending)
                    && let Err(error) = self.ticket.deliver(&lease.write.id)
                {
                    tracing::warn!(%error, "a result was delivered, but the next identical call may get it too");
                }
                Reply::Recorded
            }
        })
    }

    /// The caller has its answer, or knows that there is none.
    pub(super) fn leave(&self) {
        self.ticket.leave();
    }

    /// The caller has gone without an answer. This queues behind any duty under way, so it also
    /// deals with a lease or a result that arrives too late.
    pub(super) fn abandon(self: &Arc<Self>, ending: Option<Ending>) {
        self.ticket.leave();
        lock(&self.tray).waker = None;
        let desk = Arc::clone(self);
        self.ticket.spawn(move || {
            if let Some((lease, ending)) = desk.take_lease().zip(ending) {
                // That this run sent nothing does not clear the one that it took over from.
                lease.finish(if lease.in_doubt && ending == Ending::Failed { &Ending::Unknown } else { &ending });
            }
            if let Err(error) = desk.ticket.undeliver() {
                tracing::warn!(%error, "an undelivered result was lost, so a repeat of its write would run");
            }
        });
    }
}
