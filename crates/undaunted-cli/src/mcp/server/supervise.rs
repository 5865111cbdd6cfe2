//! Starts the server, and starts it again whenever it ends.

use std::time::{Duration, Instant};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use undaunted::policy::Span;
use undaunted::{Action, Delivery};

use super::handle::{Server, Status, Upstream};
use super::instance::Instance;
use crate::mcp::backoff::Backoff;
use crate::mcp::child::Process;
use crate::mcp::fault::Fault;
use crate::mcp::http::Session;
use crate::mcp::link::{Channel, Link};
use crate::mcp::wire::Message;
use crate::sync::lock;

/// After this many failed instances in a row, the server is started only when a call wants it.
const EAGER_RESTARTS: u32 = 8;

/// How long we stay to tell a client, in answer to its first request, why the server did not start.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(crate) struct Shutdown {
    /// Cancelled when the server is to be stopped.
    pub(crate) begun: CancellationToken,
    /// Cancelled when we have been told to stop ourselves, and may soon be killed.
    pub(crate) hurry: CancellationToken,
}

impl Server {
    /// Runs until the shutdown. An error means that the server could not be started at all.
    pub(crate) async fn supervise(&self, shutdown: &Shutdown) -> Result<(), Fault> {
        let outcome = self.keep_alive(shutdown).await;
        self.publish_gone(outcome.clone().err().unwrap_or_else(|| Fault::broken("the wrapper was shut down")));
        outcome
    }

    async fn keep_alive(&self, shutdown: &Shutdown) -> Result<(), Fault> {
        let (mut backoff, mut has_started) = (Backoff::default(), false);
        for number in 0.. {
            let began = Instant::now();
            let fault = match self.begin(number) {
                Err(fault) if !has_started => return Err(fault),
                Err(fault) => self.publish_down(fault),
                Ok(mut instance) => {
                    let link = instance.link().clone();
                    if has_started {
                        link.owe_notice();
                    }
                    let Some(fault) = shutdown.begun.run_until_cancelled(self.live(&mut instance)).await else {
                        let fault = instance.shut_down(&shutdown.hurry).await;
                        return fault.filter(|_| !has_started && !link.history().started).map_or(Ok(()), Err);
                    };
                    let history = link.history();
                    has_started |= history.started;
                    let fault = if has_started { fault } else { fault.permanent() };
                    if !(has_started || number == 0 && history.probed) {
                        self.publish_gone(fault.clone());
                        tokio::join!(
                            self.clean_up(instance, &fault),
                            shutdown.begun.run_until_cancelled(sleep(LINGER))
                        );
                        return Err(fault);
                    }
                    self.clean_up(instance, &fault).await;
                    if history.worked {
                        backoff.reset();
                    }
                    fault
                }
            };
            if shutdown.begun.run_until_cancelled(self.wait_to_restart(&mut backoff, began, &fault)).await.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn begin(&self, number: u64) -> Result<Instance, Fault> {
        let link = |channel: Box<dyn Channel>| Link::new(number, channel, self.client.clone(), self.catalogue.clone());
        Ok(match &self.upstream {
            Upstream::Command(words) => Instance::Process(Box::new(Process::start(words, link)?)),
            Upstream::Url(endpoint) => {
                let session = Session::new(endpoint.clone());
                Instance::Session(link(Box::new(session.clone())), session)
            }
        })
    }

    /// Brings an instance into service, and returns why it ended.
    async fn live(&self, instance: &mut Instance) -> Fault {
        let (link, replay) = (instance.link().clone(), lock(&self.replay).clone());
        *lock(&self.latest) = Some(link.clone());
        let mut ended = std::pin::pin!(instance.ended());
        let replayed = tokio::select! {
            biased;
            replayed = replay.onto(&link) => replayed,
            fault = &mut ended => Err(fault),
        };
        if let Err(fault) = replayed {
            return self.publish_down(fault);
        }
        // It may be a new build, with other tools.
        self.catalogue.outdate();
        self.status.send_replace(Status::Up(link.clone()));
        ended.await
    }

    /// Tells the calls that were waiting for this start, none of which has been sent.
    fn publish_down(&self, fault: Fault) -> Fault {
        self.status.send_replace(Status::Down(fault.clone().with_delivery(Delivery::NotSent)));
        fault
    }

    fn publish_gone(&self, fault: Fault) {
        self.status.send_replace(Status::Gone(fault.permanent().with_delivery(Delivery::NotSent)));
    }

    async fn clean_up(&self, instance: Instance, fault: &Fault) {
        let link = instance.link().clone();
        link.retire();
        let questions = link.withdraw_questions();
        lock(&self.replay).needs_roots |= link.has_asked_for_roots();
        // Each request of an expired session has a response of its own coming, which knows more than we do.
        if let Instance::Process(process) = instance {
            link.end(fault);
            process.stop().await;
        }
        let client = self.client.clone();
        tokio::spawn(async move {
            for id in questions {
                client.send(Message::cancellation(&id, "the server that asked is gone")).await;
            }
        });
    }

    async fn wait_to_restart(&self, backoff: &mut Backoff, began: Instant, fault: &Fault) {
        let delay = backoff.after(began.elapsed());
        let is_refused = self.is_remote() && fault.failure.action != Action::Retry;
        let eager = backoff.failures() <= EAGER_RESTARTS && !is_refused;
        let when = if eager { format!("in {}", Span::rounded(delay)) } else { "when a call needs it".to_owned() };
        tracing::warn!("{}; starting again {when}", fault.failure.reason);
        sleep(delay).await;
        if !eager {
            self.wanted.notified().await;
        }
    }
}
