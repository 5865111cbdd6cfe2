//! One call: carries out the state machine's steps, and then answers the client.

mod ending;
mod exchange;
mod streaming;
mod tunnel;

use std::pin::pin;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use http::{HeaderMap, Response};
use hyper::upgrade::OnUpgrade;
use undaunted::Kind;
use undaunted::recovery::{Attempt, Recovery, Step};

use super::outlet::{FOREVER, Interruption, Outlet, from_now};
use super::problem::Problem;
use super::reply::{Body, Reply};
use super::request::Inbound;
use super::route::Route;
use super::stream::Pulse;
use super::{Shared, Wait};
use crate::config::Overflow;

pub(super) struct Call {
    shared: Arc<Shared>,
    route: Arc<Route>,
    inbound: Inbound,
    /// The client asks for a WebSocket.
    upgrade: Option<OnUpgrade>,
    recovery: Recovery,
    outlet: Outlet,
    /// What each target said last, by its index. The machine chooses the one that the client gets.
    words: Vec<(usize, Words)>,
    is_reported: bool,
    /// The number by which the observer knows this call, while it waits.
    waiting: Option<u64>,
}

/// What a target said that the client has not been sent.
enum Words {
    Reply(Reply),
    /// An error inside a stream, and that stream's headers.
    ErrorEvent(HeaderMap, String),
}

/// How an attempt ended by itself.
#[derive(Default)]
struct Ended {
    failure: Option<undaunted::Failure>,
    words: Option<Words>,
}

impl Call {
    pub(super) fn new(
        shared: Arc<Shared>,
        route: Arc<Route>,
        inbound: Inbound,
        upgrade: Option<OnUpgrade>,
    ) -> Box<Self> {
        let meaning = &inbound.meaning;
        let mut recovery = route.begin(&inbound, &shared.gates);
        if route.config.on_overflow == Overflow::Compact && meaning.api.is_some() {
            recovery = recovery.with_repair();
        }
        let pulse = meaning.api.filter(|_| meaning.is_stream);
        let pulse = pulse.map(|api| Box::new(Pulse::new(api, &inbound, &shared.server, shared.aliases.clone())));
        let outlet = Outlet::new(pulse, shared.stop.clone());
        Box::new(Self {
            shared,
            route,
            inbound,
            upgrade,
            recovery,
            outlet,
            words: Vec::new(),
            is_reported: false,
            waiting: None,
        })
    }

    /// Runs the call as part of its connection until there is a head to send, so that a client that leaves
    /// cancels it. If a body is to follow, the rest of the call becomes a task.
    pub(super) async fn answer(mut self: Box<Self>) -> Response<Body> {
        let (shared, dialect) = (self.shared.clone(), self.route.config.dialect);
        let mut head = self.outlet.connect();
        let mut work = Box::pin(self.run());
        let head = tokio::select! {
            biased;
            () = &mut work => head.await,
            head = &mut head => {
                shared.tasks.spawn(work);
                head
            }
        };
        head.unwrap_or_else(|_| Problem::unanswered().reply(dialect).into_response())
    }

    async fn run(mut self: Box<Self>) {
        let interruption = self.drive().await.err();
        self.end(interruption).await;
    }

    async fn drive(&mut self) -> Result<(), Interruption> {
        loop {
            // A healthy call never waits, so it is spared a timer.
            let step = match self.recovery.poll(Instant::now(), Waker::noop()) {
                Step::Wait { .. } => Box::pin(self.wait()).await?,
                step => step,
            };
            match step {
                Step::Attempt(attempt) => self.attempt(&attempt).await?,
                Step::Repair => {
                    let is_changed = self.compact();
                    self.recovery.handle_repair(is_changed);
                }
                Step::Finish(_) => return Ok(()),
                _ => {}
            }
        }
    }

    /// The next step, which is some time away.
    async fn wait(&mut self) -> Result<Step, Interruption> {
        if let Some(observer) = &self.shared.observer {
            let target = self.recovery.report().attempts.last().map_or(0, |attempt| attempt.target_index);
            let wait = Wait {
                route: self.route.config.name.clone(),
                target: self.route.upstreams[target].config.name.clone(),
                failure: self.recovery.last_failure().map(|failure| failure.kind),
                next_try: self.recovery.rests_until(),
            };
            observer.waiting(*self.waiting.get_or_insert_with(|| fastrand::u64(..)), wait);
        }
        self.outlet.attend(pin!(self.recovery.next_step()), from_now(FOREVER)).await
    }

    fn resume(&mut self) {
        if let Some((call, observer)) = self.waiting.take().zip(self.shared.observer.as_ref()) {
            observer.resumed(call);
        }
    }

    async fn attempt(&mut self, attempt: &Attempt) -> Result<(), Interruption> {
        let target = attempt.target_index();
        self.outlet.stamp.attempts = attempt.number();
        self.outlet.stamp.target = Some(self.route.upstreams[target].label.clone());
        self.words.retain(|(speaker, _)| *speaker != target);
        let ended = self.exchange(attempt).await;
        self.outlet.withdraw_offer();
        let now = Instant::now();
        match ended {
            Ok(Ended { failure, words }) => {
                self.words.extend(words.map(|words| (target, words)));
                match failure {
                    Some(failure) => self.recovery.handle_failure(now, failure),
                    None => self.recovery.handle_success(now),
                }
            }
            Err(Interruption::Timeout) => self.recovery.handle_timeout(now),
            Err(Interruption::Impatience) => {
                // As a deadline it ends the call, and the client's choice of timeout is not held against the target.
                self.recovery.set_deadline(Some(now));
                self.recovery.handle_timeout(now);
            }
            Err(interruption) => return Err(interruption),
        }
        Ok(())
    }

    /// Shortens a history that was too long, and says whether that changed the request.
    fn compact(&mut self) -> bool {
        let is_too_long = self.recovery.last_failure().is_some_and(|failure| failure.kind == Kind::ContextTooLong);
        let is_changed = is_too_long && self.inbound.compact(&self.route.config);
        self.outlet.stamp.is_compacted |= is_changed;
        is_changed
    }

    /// The client has seen output, so this attempt is the last and the request need not be kept.
    fn commit(&mut self) {
        self.resume();
        self.recovery.commit();
        self.inbound.body = bytes::Bytes::new();
        self.words.clear();
    }

    /// Ends the call if it has not ended, and tells everyone who listens, once.
    fn report(&mut self) -> undaunted::Report {
        self.resume();
        self.recovery.cancel(Instant::now());
        let report = self.recovery.report();
        if !std::mem::replace(&mut self.is_reported, true) {
            self.shared.publish(&self.route, &report, &self.inbound, self.outlet.stamp.is_compacted);
        }
        report
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.is_reported {
            self.report();
        }
    }
}

impl From<undaunted::Failure> for Ended {
    fn from(failure: undaunted::Failure) -> Self {
        Self { failure: Some(failure), words: None }
    }
}
