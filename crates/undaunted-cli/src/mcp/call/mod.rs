//! One request of the client's, from its arrival to its answer.

mod clock;
mod faults;
mod listen;
mod listing;
mod reply;
mod safe;
mod tool;
mod write;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use undaunted::dialect::classify_json_rpc;
use undaunted::failure::Circumstance;
use undaunted::{Attempt, Delivery, Effect, Failure, Kind, Plan, Policy, Settings, Target};

use super::client::Caller;
use super::fault::Fault;
use super::link::{Exchange, Purpose};
use super::wire::{Message, Role};
use super::wrapper::Wrapper;
use clock::Clock;

/// The first request of a connection, which waits for the server to start.
const GREETINGS: &[&str] = &["initialize", "server/discover"];

/// The other requests that are harmless to repeat, and that a server answers without delay.
const SAFE_METHODS: &[&str] = &[
    "ping",
    "tools/list",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "resources/subscribe",
    "resources/unsubscribe",
    "completion/complete",
    "logging/setLevel",
    "tasks/get",
    "tasks/list",
];

struct Call<'a> {
    wrapper: &'a Wrapper,
    request: &'a Message,
    clock: Clock,
}

pub(super) async fn serve(wrapper: Arc<Wrapper>, request: Message, caller: Caller) {
    let _turn = Some(wrapper.turn.lock().await).filter(|_| request.method() == "initialize");
    match (request.method(), request.get::<String>(&["name"])) {
        ("tools/call", Some(name)) => tool::call(&wrapper, &request, &name, caller).await,
        ("subscriptions/listen", _) => Box::pin(listen::listen(&wrapper, &request, caller)).await,
        _ => {
            if let Some(response) = caller.unless_gone(other(&wrapper, &request)).await {
                caller.answer(response).await;
            }
        }
    }
}

pub(super) async fn notify(wrapper: Arc<Wrapper>, notification: Message) {
    let _turn = Some(wrapper.turn.lock().await).filter(|_| notification.method() == "notifications/initialized");
    let link = timeout(Duration::from_secs(60), wrapper.server.link(&Purpose::Read)).await;
    wrapper.server.remember(&notification);
    if let Ok(Ok(link)) = link {
        link.tell(notification).await;
    }
}

/// Any request but a tool call. One that we do not know may do anything and take any time.
async fn other(wrapper: &Wrapper, request: &Message) -> Message {
    let (method, policy) = (request.method(), wrapper.tools.general_policy());
    let budget = wrapper.tools.budget(policy);
    let (policy, budget, effect) = match method {
        _ if SAFE_METHODS.contains(&method) => (policy.clone(), budget, Effect::Safe),
        _ if GREETINGS.contains(&method) => (with_timeout(policy, None), budget, Effect::Safe),
        "tasks/result" => (with_timeout(policy, None), None, Effect::Safe),
        _ => (with_timeout(policy, None), None, Effect::SingleRequestWrite),
    };
    let call = Call { wrapper, request, clock: Clock::start(request, &policy, budget) };
    let edition = wrapper.server.catalogue.edition();
    match safe::run(&call, ungated(method, policy).with_effect(effect)).await {
        Ok((response, _)) => {
            if response.role() == Role::Result {
                wrapper.server.remember(request);
                if method == "tools/list" {
                    wrapper.server.catalogue.learn(edition, &response);
                    if response.get::<String>(&["nextCursor"]).is_none() {
                        wrapper.tools.warn_of_unlisted(&wrapper.server.catalogue);
                    }
                }
            }
            response
        }
        Err(failed) => reply::failed(request, *failed),
    }
}

fn with_timeout(policy: &Policy, timeout: Option<Duration>) -> Policy {
    policy.with(&Settings::new().timeout(timeout)).expect("the timeout is not zero")
}

fn ungated(method: &str, policy: Policy) -> Plan {
    Plan::over(method, policy, [Target::ungated(method)])
}

impl Call<'_> {
    /// Puts one attempt on a link. If this fails or is dropped, nothing was sent.
    async fn send(&self, attempt: &Attempt, purpose: Purpose) -> Result<Exchange, Fault> {
        let sending = async {
            let link = self.wrapper.server.link(&purpose).await?;
            let mut request = self.request.clone();
            let tool = attempt.target().name();
            if request.method() == "tools/call" && request.get::<String>(&["name"]).is_some_and(|name| name != tool) {
                request = request.with(&["name"], &serde_json::json!(tool).to_string());
            }
            Ok(link.request(request, self.clock.progress(), purpose).await)
        };
        self.clock.within_call(sending).await.unwrap_or_else(|| {
            let failure = Failure::new(Kind::Timeout).with_reason("the server was not answering, so nothing was sent");
            Err(failure.with_delivery(Delivery::NotSent).into())
        })
    }

    /// The end of an attempt, or `None` if its time ran out.
    async fn wait(&self, attempt: &Attempt, exchange: &mut Exchange) -> Option<Result<Message, Fault>> {
        let Some(answer) = self.clock.within_attempt(exchange.answer()).await else {
            if !GREETINGS.contains(&self.request.method()) {
                exchange.raise_doubt(self.request);
            }
            return None;
        };
        if let Some(question) = answer.as_ref().ok().filter(|answer| answer.asks_for_input()) {
            self.wrapper.askers.note(self.request, question, attempt.target().name());
        }
        // A client chooses its revision by the very error that a greeting gets.
        Some(if GREETINGS.contains(&self.request.method()) { answer } else { answer.and_then(judge) })
    }
}

/// Tells a response that is the server's answer, good or bad, from one that reports a failure to give it.
fn judge(response: Message) -> Result<Message, Fault> {
    if !response.is_error() {
        return Ok(response);
    }
    // A code of the server's own invention is an answer, unless something in the error says otherwise.
    let invented = response.error_code().is_some_and(|code| !matches!(code, -32899..=-32000));
    match classify_json_rpc(response.as_str().as_bytes()) {
        Some(failure) if !(failure.is(Circumstance::Answered) || invented && failure.kind == Kind::Other) => {
            Err(Fault { answer: Some(response.into()), ..failure.into() })
        }
        _ => Ok(response),
    }
}
