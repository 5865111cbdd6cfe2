//! A tool call, which is either safe or a write.

use serde_json::{Value, json};
use undaunted::Effect;
use undaunted::ledger::Write;

use super::transport::Call;
use super::{listing, run};
use crate::mcp::client::Caller;

pub(super) async fn call(mut call: Call, name: &str, caller: Caller) {
    if caller.unless_gone(listing::look_up(&call, name)).await.is_none() {
        return;
    }
    let wrapper = call.wrapper.clone();
    let mut plan = wrapper.tools.plan(name, &wrapper.server.catalogue);
    if call.request.is_continuation() {
        // The answers and the state mean something only to the tool that asked.
        let asker = wrapper.askers.of(&call.request);
        let target = plan.targets().iter().find(|target| Some(target.name()) == asker.as_deref());
        let only = target.unwrap_or(&plan.targets()[0]).clone();
        plan = plan.with_targets([only]);
    }
    let write = (plan.effect() != Effect::Safe).then(|| identify(&call, name, &caller));
    let _may_still_finish = write.is_some().then(|| wrapper.writes.token());
    let patience = wrapper.tools.budget(wrapper.tools.policy(name));
    call.repair = Some(listing::mend_headers);
    if let Some(response) = run::for_caller(call.into_driver(plan, patience, write), &caller).await {
        caller.answer(response).await;
    }
}

fn identify(Call { wrapper, request, .. }: &Call, name: &str, caller: &Caller) -> Write {
    let arguments = match request.raw(&["arguments"]) {
        None | Some("null") => json!({}),
        // JSON that Rust cannot hold, such as half a surrogate pair, is known by its text.
        Some(text) => serde_json::from_str(text).unwrap_or_else(|_| Value::from(text)),
    };
    let write = Write::new(name, &arguments).relayed();
    let write = write.with_label("server", wrapper.server.name()).with_label("request", caller.id.as_json());
    let write = wrapper.tools.configure(write);
    if request.is_continuation() { write.continuing(request.request_state()) } else { write }
}
