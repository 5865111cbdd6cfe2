//! Sends each of the client's messages on its way, with a plan that suits its method.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use undaunted::{Effect, Plan, Policy, Settings, Target};

use super::transport::{Call, HANDSHAKES};
use super::{listen, run, tool};
use crate::mcp::client::Caller;
use crate::mcp::link::Purpose;
use crate::mcp::wire::{Message, Role};
use crate::mcp::wrapper::Wrapper;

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

pub(crate) async fn serve(wrapper: Arc<Wrapper>, request: Message, caller: Caller) {
    let _turn = Some(wrapper.turn.lock().await).filter(|_| request.method() == "initialize");
    match (request.method(), request.get::<String>(&["name"])) {
        ("tools/call", Some(name)) => tool::call(Call::new(wrapper.clone(), request), &name, caller).await,
        ("subscriptions/listen", _) => Box::pin(listen::listen(&wrapper, &request, caller)).await,
        _ => other(Call::new(wrapper.clone(), request), caller).await,
    }
}

pub(crate) async fn notify(wrapper: Arc<Wrapper>, notification: Message) {
    let _turn = Some(wrapper.turn.lock().await).filter(|_| notification.method() == "notifications/initialized");
    let link = timeout(Duration::from_secs(60), wrapper.server.link(&Purpose::Read)).await;
    wrapper.server.remember(&notification, None);
    if let Ok(Ok(link)) = link {
        link.tell(notification).await;
    }
}

/// Any request but a tool call. One that we do not know may do anything and take any time.
async fn other(call: Call, caller: Caller) {
    let (wrapper, request) = (call.wrapper.clone(), call.request.clone());
    let (method, policy) = (request.method(), wrapper.tools.general_policy());
    let budget = wrapper.tools.budget(policy);
    let (policy, budget, effect) = match method {
        _ if SAFE_METHODS.contains(&method) => (policy.clone(), budget, Effect::Safe),
        _ if HANDSHAKES.contains(&method) => (with_timeout(policy, None), budget, Effect::Safe),
        "tasks/result" => (with_timeout(policy, None), None, Effect::Safe),
        _ => (with_timeout(policy, None), None, Effect::SingleRequestWrite),
    };
    let plan = Plan::over(method, policy, [Target::ungated(method)]).with_effect(effect);
    let (catalogue, edition) = (&wrapper.server.catalogue, wrapper.server.catalogue.edition());
    let Some(response) = run::for_caller(call.into_driver(plan, budget, None), &caller).await else { return };
    if response.role() == Role::Result {
        wrapper.server.remember(&request, Some(&response));
        if method == "tools/list" {
            catalogue.learn(edition, &response);
            if response.get::<String>(&["nextCursor"]).is_none() {
                wrapper.tools.warn_of_unlisted(catalogue);
            }
        }
    }
    caller.answer(response).await;
}

fn with_timeout(policy: &Policy, timeout: Option<Duration>) -> Policy {
    policy.with(&Settings::new().timeout(timeout)).expect("the timeout is not zero")
}
