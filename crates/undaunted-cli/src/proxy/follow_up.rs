//! A request that follows a Response which the primary did not make.

use std::sync::Arc;

use undaunted::dialect::Api;
use undaunted::dialect::translate::{Stored, may_hold_fallback_marks};

use super::problem::Problem;
use super::request::{Inbound, Meaning, Payload};
use super::responses::{Known, owner};
use super::rewriting;
use super::route::Route;
use super::shared::Shared;

/// Sends it to the fallback that holds that Response or, if we hold it, writes it out in the request.
pub(super) async fn resolve(
    shared: &Shared,
    route: &mut Arc<Route>,
    inbound: &Inbound,
    meaning: &mut Meaning,
    payload: &mut Payload,
) -> Result<(), Problem> {
    let in_path = || inbound.path.split_once("/responses/")?.1.split('/').next();
    let id = meaning.previous_response.as_ref().map(|(id, _)| id.as_str()).or_else(in_path);
    let (owner, responses) = (owner(inbound), shared.responses.clone());
    let earlier = match id.and_then(|id| responses.find(owner, id)) {
        Some(Known::At(target)) => {
            *route = route.only(&target).unwrap_or(route).clone();
            return Ok(());
        }
        Some(Known::Here { stored, .. }) => stored.size(),
        None if may_hold_fallback_marks(Api::Responses, &payload.bytes) => 0,
        None => return Ok(()),
    };
    let find = move |id: &str| match responses.find(owner, id)? {
        Known::Here { stored, .. } => Some(stored),
        Known::At(_) => None,
    };
    let request = payload.bytes.clone();
    if let Some(whole) =
        rewriting::run(&shared.bytes, request.len() + earlier, move || Stored::expand(&request, find)).await?
    {
        *payload = Payload::new(rewriting::hold(&shared.bytes, whole)?);
        *meaning = Meaning::of(&route.config, inbound, payload)?;
        meaning.is_written_out = true;
    }
    Ok(())
}
