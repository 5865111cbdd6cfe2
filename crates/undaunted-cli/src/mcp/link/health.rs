//! Tells a slow tool from a process that has stopped answering altogether.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;

use super::purpose::Purpose;
use super::state::{Health, Link};
use crate::mcp::wire::Message;
use crate::sync::lock;

/// How long a server may leave a probe, and everything else, unanswered.
const PATIENCE: Duration = Duration::from_secs(5);

/// What a request's timeout would say of the server that it was sent to.
pub(crate) struct HangCheck {
    link: Arc<Link>,
    /// The server's health was in doubt already when the request was sent.
    is_second: bool,
}

impl HangCheck {
    /// Notes that `request` timed out, which may be the whole server's fault.
    pub(crate) fn raise(&self, request: &Message) {
        let method = if request.revision().is_some() { "server/discover" } else { "ping" };
        self.link.health.send_modify(|health| {
            health.twice |= self.is_second && health.probe.is_some();
            health.probe = Some(Message::request(method, request.envelope()));
        });
    }
}

impl Link {
    /// For a request that is about to be sent. A remote server is never doubted: it is not ours to replace, and a new
    /// session would only lose its state.
    pub(crate) fn hang_check(self: &Arc<Self>) -> Option<HangCheck> {
        (!self.channel.is_remote())
            .then(|| HangCheck { link: self.clone(), is_second: self.health.borrow().probe.is_some() })
    }

    pub(super) fn clear_hang_check(&self) {
        self.health.send_if_modified(|health| std::mem::take(health).probe.is_some());
    }

    /// Waits until a request may be sent. `false` if the link was retired first.
    ///
    /// A write sent to a hung server would end as unknown, so it waits for any doubt to clear. A read is tried
    /// once more, and then keeps its remaining retries for the server's replacement.
    pub(crate) async fn admits(self: &Arc<Self>, purpose: &Purpose) -> bool {
        // If the session is gone, a ping finds that out and retires the link, at no cost in attempts.
        if self.channel.may_be_forgotten() && !self.is_retired() {
            let _ = timeout(PATIENCE, Box::pin(self.ask(Message::request("ping", json!({}))))).await;
        }
        let held = match purpose {
            Purpose::Write => self.health.borrow().probe.is_some(),
            _ => self.health.borrow().twice && !self.must_be_left_alone(),
        };
        if held {
            self.retired.run_until_cancelled(self.health_becomes(|health| health.probe.is_none())).await;
        }
        !self.is_retired()
    }

    /// Returns once the server has stopped answering and may be replaced.
    pub(crate) async fn hung(self: &Arc<Self>) {
        loop {
            self.health_becomes(|health| health.probe.is_some()).await;
            let Some(probe) = self.health.borrow().probe.clone() else { continue };
            let link = self.clone();
            // On its own task, since a hung server may not even take it, and it should not be cancelled.
            tokio::spawn(timeout(PATIENCE * 12, async move { link.ask(probe).await }));
            while timeout(PATIENCE, self.health_becomes(|health| health.probe.is_none())).await.is_err() {
                if !self.must_be_left_alone() {
                    return;
                }
            }
        }
    }

    async fn health_becomes(&self, wanted: impl FnMut(&Health) -> bool) {
        // The sender is ours, so the wait cannot fail.
        let _ = self.health.subscribe().wait_for(wanted).await;
    }

    fn must_be_left_alone(&self) -> bool {
        let state = lock(&self.state);
        state.tasks.any_may_finish()
            || state
                .pending
                .values()
                .any(|pending| matches!(pending.purpose, Purpose::Write) || pending.progress.is_paused())
    }
}
