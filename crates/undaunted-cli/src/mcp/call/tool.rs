//! A tool call, which is either safe or a write.

use undaunted::Effect;

use super::{Call, Clock, listing, reply, safe, write};
use crate::mcp::client::Caller;
use crate::mcp::wire::Message;
use crate::mcp::wrapper::Wrapper;

pub(super) async fn call(wrapper: &Wrapper, request: &Message, name: &str, caller: Caller) {
    let (tools, policy) = (&wrapper.tools, wrapper.tools.policy(name));
    let call = Call { wrapper, request, clock: Clock::start(request, policy, tools.budget(policy)) };
    if caller.unless_gone(listing::look_up(&call, name)).await.is_none() {
        return;
    }
    let mut plan = tools.plan(name, &wrapper.server.catalogue);
    if request.is_continuation() {
        // The answers and the state mean something only to the tool that asked.
        let asker = wrapper.askers.of(request);
        let target = plan.targets().iter().find(|target| Some(target.name()) == asker.as_deref());
        let only = target.unwrap_or(&plan.targets()[0]).clone();
        plan = plan.with_targets([only]);
    }
    if plan.effect() != Effect::Safe {
        return Box::pin(write::run(&call, plan, caller)).await;
    }
    match caller.unless_gone(safe::run(&call, plan)).await {
        Some(Ok((answer, link))) => caller.answer(reply::answered(answer, &link)).await,
        Some(Err(failed)) => caller.answer(reply::failed(request, *failed)).await,
        None => {}
    }
}
