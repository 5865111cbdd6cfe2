//! Lists the tools ourselves, when a call needs to know of one that the client has not just listed.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::timeout;

use super::{Call, Clock, safe, ungated};
use crate::mcp::fault::Fault;
use crate::mcp::link::Purpose;
use crate::mcp::wire::{Message, Role};

/// After this long a call goes ahead on what was last known, which for a new tool is that it is a write.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_PAGES: usize = 1000;

const HEADER_MISMATCH: i64 = -32020;

pub(super) async fn look_up(call: &Call<'_>, name: &str) {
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
        call.clock.within_call(looking).await;
    }
}

/// After a refusal of a call's headers, whether the tool's schema now asks for others.
pub(super) async fn mend_headers(call: &Call<'_>, fault: Option<&Fault>) -> bool {
    let code = fault.and_then(|fault| fault.answer.as_ref()?.error_code());
    let (Some(HEADER_MISMATCH), "tools/call") = (code, call.request.method()) else { return false };
    let (catalogue, name) = (&call.wrapper.server.catalogue, call.request.get::<String>(&["name"]).unwrap_or_default());
    let mirrors = || call.wrapper.tools.chain(&name).map(|tool| catalogue.mirrors(tool)).collect::<Vec<_>>();
    let before = mirrors();
    catalogue.outdate();
    look_up(call, &name).await;
    mirrors() != before
}

/// Boxed, since a listing is itself a call.
fn list<'a>(parent: &'a Call<'a>) -> BoxFuture<'a, Option<()>> {
    let (wrapper, catalogue) = (parent.wrapper, &parent.wrapper.server.catalogue);
    let listing = async move {
        let (edition, policy) = (catalogue.edition(), wrapper.tools.general_policy());
        let mut params = parent.request.envelope();
        for _ in 0..MAX_PAGES {
            let request = &Message::request("tools/list", params.clone());
            let call = Call { wrapper, request, clock: Clock::start(request, policy, Some(PATIENCE / 2)) };
            let page = match safe::run(&call, ungated("tools/list", policy.clone())).await {
                Ok((page, _)) => page,
                // A server that cannot list its tools need not be asked before every call.
                Err(failed) => *failed.fault.filter(|fault| fault.failure.action == undaunted::Action::Stop)?.answer?,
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
    };
    listing.boxed()
}
