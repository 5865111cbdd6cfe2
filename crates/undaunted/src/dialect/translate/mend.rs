//! Makes a history acceptable to a target of its own API.

use serde_json::{Map, Value};

use super::formats::{format, into_bytes, room_for};
use crate::dialect::conversation::faults::Faults;
use crate::dialect::conversation::names::MARK;
use crate::dialect::conversation::repair::{Distrust, Mending, UNKNOWN_OUTCOME};
use crate::dialect::json::{Json, Out, Text, put};
use crate::dialect::{Api, anthropic};

/// The request without the `faults` for which it was refused, in the words of `error`. `None` if it has none of them.
pub fn repair(api: Api, request: &[u8], faults: Faults, error: &str) -> Option<Vec<u8>> {
    let body = Json::parse_object(request)?;
    // The calls of a stored conversation are not in the request, so only the error can say which lacks a result.
    let is_stored = body.fields(["previous_response_id", "conversation"]).iter().any(|it| it.is_filled());
    if is_stored && let Some(mended) = answer_stored_call(body, error) {
        return Some(mended);
    }
    let pairs = !is_stored || error.contains("No tool call found");
    let mend = |reasoning| mend(api, body, Mending { pairs, empty: faults.empty, reasoning });
    match faults.reasoning {
        false => mend(Distrust::None),
        true if error.to_ascii_lowercase().contains("corrupt") => mend(Distrust::From(0)),
        // Signed reasoning is worth keeping, so it goes only if nothing else can be at fault.
        true => mend(Distrust::Unsigned).or_else(|| mend(Distrust::From(faults.first_message))),
    }
}

/// The request without the ids and reasoning that translation made up for a fallback's turns, which its own provider
/// would refuse. `None` if it has none.
pub fn without_fallback_marks(api: Api, request: &[u8]) -> Option<Vec<u8>> {
    may_hold_fallback_marks(api, request).then_some(())?;
    mend(api, Json::parse_object(request)?, Mending { reasoning: Distrust::Ours, ..Mending::default() })
}

/// Whether a request may hold ids or reasoning that we made up, in an API whose provider would mind.
pub fn may_hold_fallback_marks(api: Api, request: &[u8]) -> bool {
    matches!(api, Api::Messages | Api::Responses) && memchr::memmem::find(request, MARK.as_bytes()).is_some()
}

/// The request with these members set, where null removes one. `None` if it is so already.
pub fn with_members(request: &[u8], members: &Map<String, Value>) -> Option<Vec<u8>> {
    let body = Json::parse_object(request).filter(|_| !members.is_empty())?;
    let members = Vec::from_iter(members.iter().map(|(key, value)| (key.as_str(), value.to_string())));
    members.iter().find(|(key, value)| body.get(key).or(Json::written("null")).raw() != value)?;
    let mut out = Out(String::with_capacity(request.len() + 256));
    put!(out, {
        |out| {
            out.members_without(body, &Vec::from_iter(members.iter().map(|(key, _)| *key)));
            for (key, value) in members.iter().filter(|(_, value)| value != "null") {
                out.member(Text(key), Json::written(value));
            }
        }
    });
    Some(into_bytes(out))
}

fn mend(api: Api, body: Json<'_>, mending: Mending) -> Option<Vec<u8>> {
    let grammar = &format(api).ok()?.grammar;
    let history = Some(body.get(grammar.history)).filter(|history| history.is_list())?;
    let mut out = room_for(body.raw().len());
    out.raw("{");
    out.key(Text(grammar.history));
    let start = out.0.len();
    let is_changed = grammar.mend(history, mending, &mut out);
    let dropped = match api {
        Api::Messages if is_changed || mending.reasoning != Distrust::None => {
            anthropic::format::settings_to_drop(body, Json::written(&out.0[start..]))
        }
        _ => &[],
    };
    out.members_without(body, &[dropped, &[grammar.history]].concat());
    out.0.push('}');
    (is_changed || !dropped.is_empty()).then(|| into_bytes(out))
}

fn answer_stored_call(body: Json<'_>, error: &str) -> Option<Vec<u8>> {
    let rest = error.split_once("No tool output found for function call ")?.1;
    let id = rest.split(|it: char| !it.is_ascii_alphanumeric() && it != '_' && it != '-').next()?;
    let input = body.get("input");
    if id.is_empty() || input.items().any(|item| item.get("call_id").name() == id && item.get("output").is_present()) {
        return None;
    }
    let mut out = room_for(body.raw().len());
    let call = input.items().position(|item| item.get("call_id").name() == id);
    let format = format(Api::Responses).ok()?;
    put!(out, {"input": [|out| {
        let place = call.map_or(0, |call| call + 1);
        input.items().take(place).for_each(|item| format.copy_message(item, out));
        put!(out, {"type": "function_call_output", "call_id": id, "output": UNKNOWN_OUTCOME});
        input.items().skip(place).for_each(|item| format.copy_message(item, out));
    }]; |out| out.members_without(body, &["input"])});
    Some(into_bytes(out))
}
