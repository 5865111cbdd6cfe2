//! Changes a request after its target has refused it, or after its stream was cut.

use undaunted::dialect::translate::{self, Continuation, Faults};
use undaunted::dialect::{Api, Budget};
use undaunted::{Failure, Kind};

use super::context::Call;
use super::exchange::Output;
use crate::config::{BrokenHistory, Overflow};
use crate::proxy::request::Payload;
use crate::proxy::rewriting;
use crate::sync::lock;

/// A provider names one fault at a time, and there are three kinds.
const MAX_REPAIRS: u8 = 4;
/// More than any error needs to say what it blames.
const MAX_ERROR: usize = 8 << 10;

/// The target's own words.
pub(super) fn text_of(error: Option<&Output>) -> String {
    let body = match error {
        Some(Output::Reply(reply)) => reply.decoded().unwrap_or_default(),
        Some(Output::Disguised(_, data)) => data.as_bytes().into(),
        None => Default::default(),
    };
    String::from_utf8_lossy(&body[..body.len().min(MAX_ERROR)]).into_owned()
}

/// What has been done to the request for this target, in words for the report.
pub(super) fn changes(call: &Call, target: usize) -> impl Iterator<Item = &'static str> + use<> {
    let done = lock(&call.revisions).get(target).map(|revision| (revision.is_compacted, revision.repairs > 0));
    let (is_compacted, is_repaired) = done.unwrap_or_default();
    let changes = [
        (call.meaning.is_written_out, "wrote out the translated Response that it follows"),
        (is_compacted, "dropped the oldest turns of the history"),
        (is_repaired, "repaired the history"),
    ];
    changes.into_iter().filter_map(|(is_done, words)| is_done.then_some(words))
}

/// Says whether there is now something else to send.
pub(super) async fn mend(call: &Call, target: usize, failure: Failure, error: String) -> bool {
    let (Some(api), route) = (call.meaning.api, &call.route.config) else { return false };
    if lock(&call.revisions).told.as_ref().is_some_and(|told| told.has_grown) {
        return continue_stream(call, api).await;
    }
    match failure.kind {
        Kind::ContextTooLong => {
            (route.on_overflow == Overflow::Compact && compact(call, target, api).await)
                || give_way(call, target, &error)
        }
        Kind::InvalidRequest => {
            (route.on_broken_history == Some(BrokenHistory::Repair) && repair(call, target, api, error.clone()).await)
                || (failure.status.is_some() && give_way(call, target, &error))
        }
        _ => false,
    }
}

async fn compact(call: &Call, target: usize, api: Api) -> bool {
    let is_changed = revise(call, target, move |request| api.dialect().compact(request, Budget::Overflow)).await;
    lock(&call.revisions).get_mut(target).is_compacted |= is_changed;
    is_changed
}

async fn repair(call: &Call, target: usize, api: Api, error: String) -> bool {
    let revision = lock(&call.revisions).get_mut(target).clone();
    let faults = if revision.has_unpaired_calls { Some(Faults::UNPAIRED) } else { Faults::named_in(&error) };
    let Some(mut faults) = faults.filter(|_| revision.repairs < MAX_REPAIRS) else { return false };
    // A translation holds none of the history's reasoning.
    faults.reasoning &= revision.translation.is_none();
    let is_changed = revise(call, target, move |request| translate::repair(api, request, faults, &error)).await;
    lock(&call.revisions).get_mut(target).repairs += u8::from(is_changed);
    is_changed
}

/// Leaves out something that we put into the request, if that is what the target refused.
fn give_way(call: &Call, target: usize, error: &str) -> bool {
    let mut revisions = lock(&call.revisions);
    let revision = revisions.get_mut(target);
    let setting = revision.translation.as_ref().and_then(|translation| translation.refused_setting(error));
    revision.refused.extend(setting);
    revision.refuses_prefill |= setting.is_none() && revision.was_prefilled;
    setting.is_some() || std::mem::take(&mut revision.was_prefilled)
}

async fn continue_stream(call: &Call, api: Api) -> bool {
    let (told, request) = {
        let mut revisions = lock(&call.revisions);
        (revisions.told.take(), revisions.original.bytes.clone())
    };
    let Some(mut told) = told else { return false };
    let read = rewriting::run(&call.shared.bytes, request.len().max(told.events.len()), move || {
        (told.continuation, told.has_grown) = (Some(Continuation::after(api, &request, &told.events)?), false);
        Some(told)
    });
    let told = read.await.unwrap_or(None);
    let mut revisions = lock(&call.revisions);
    revisions.told = told;
    revisions.told.is_some()
}

/// Replaces one target's request with what `edit` makes of it, if anything.
async fn revise(call: &Call, target: usize, edit: impl FnOnce(&[u8]) -> Option<Vec<u8>> + Send + 'static) -> bool {
    let (request, budget) = (call.payload(target).bytes, &call.shared.bytes);
    let edited =
        rewriting::run(budget, request.len(), move || edit(&request).map(|it| (Payload::model_span_in(&it), it)));
    let held = edited.await.transpose().map(|edited| {
        let (model_span, request) = edited?;
        rewriting::hold(budget, request).map(|bytes| Payload { bytes, model_span })
    });
    match held {
        Some(Ok(payload)) => lock(&call.revisions).get_mut(target).payload = Some(payload),
        Some(Err(excess)) => {
            tracing::warn!("a request is left as it is, since rewriting it is {}", excess.describe());
            return false;
        }
        None => return false,
    }
    true
}
