//! Lists the tools ourselves, when a call needs to know of one that the client has not just listed.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::{timeout, timeout_at};
use undaunted::{Action, Outcome, Plan, Target};

use super::transport::Call;
use crate::mcp::fault::Fault;
use crate::mcp::link::Purpose;
use crate::mcp::wire::{Message, Role};

/// After this long a call goes ahead on what was last known, which for a new tool is that it is a write.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_PAGES: usize = 1000;

const HEADER_MISMATCH: i64 = -32020;

pub(super) async fn look_up(call: &Call, name: &str) {
    let (tools, server) = (&call.wrapper.tools, &call.wrapper.server);
    let needs_schema = server.is_remote() && call.request.revision().is_some();
    let is_known = |tool| server.catalogue.is_current(tool) || !needs_schema && tools.declared_safe(tool).is_some();
    if !tools.chain(name).all(is_known) {
        let looking = async {
            // A slow restart must not use up the patience.
            server.link(&Purpose::Read).await.ok()?;
            let listing = async {
                let _listing = server.catalogue.listing.lock().await;
                if tools.chain(name).all(is_known) { None } else { list(call).await }
            };
            timeout(PATIENCE, listing).await.ok()?
        };
        // The call's own plan depends on the listing, so its state machine has yet to start.
        let policy = tools.policy(name);
        match tools
            .budget(policy)
            .into_iter()
            .chain(policy.deadline())
            .min()
            .and_then(|it| call.arrived.checked_add(it))
        {
            Some(end) => drop(timeout_at(end.into(), Box::pin(looking)).await),
            None => drop(Box::pin(looking).await),
        }
    }
}

/// After a refusal of a call's headers, whether the tool's schema now asks for others.
pub(super) fn mend_headers<'a>(call: &'a Call, fault: &Fault) -> BoxFuture<'a, bool> {
    let is_mismatch = fault.answer.as_ref().and_then(|answer| answer.error_code()) == Some(HEADER_MISMATCH);
    let mending = async move {
        let (catalogue, name) =
            (&call.wrapper.server.catalogue, call.request.get::<String>(&["name"]).unwrap_or_default());
        let mirrors = || call.wrapper.tools.chain(&name).map(|tool| catalogue.mirrors(tool)).collect::<Vec<_>>();
        let before = mirrors();
        catalogue.outdate();
        look_up(call, &name).await;
        mirrors() != before
    };
    async move { is_mismatch && mending.await }.boxed()
}

async fn list(Call { wrapper, request, .. }: &Call) -> Option<()> {
    let catalogue = &wrapper.server.catalogue;
    let (edition, mut params) = (catalogue.edition(), request.envelope());
    for _ in 0..MAX_PAGES {
        let call = Call::new(wrapper.clone(), Message::request("tools/list", params.clone()));
        let plan = Plan::over("tools/list", wrapper.tools.general_policy().clone(), [Target::ungated("tools/list")]);
        let mut driver = call.into_driver(plan, Some(PATIENCE / 2), None);
        if driver.run().await != Outcome::Success {
            driver.transport().check_server();
        }
        let page = match driver.take_output()? {
            Ok((page, _)) => page,
            // A server that cannot list its tools need not be asked before every call.
            Err(fault) => *fault.answer.filter(|_| fault.failure.action != Action::Retry)?,
        };
        catalogue.learn(edition, &page);
        match page.get::<String>(&["nextCursor"]).filter(|_| page.role() == Role::Result) {
            Some(cursor) if params["cursor"] != cursor => params["cursor"] = cursor.into(),
            _ => break,
        }
    }
    catalogue.complete(edition);
    wrapper.tools.warn_of_unlisted(catalogue);
    Some(())
}
