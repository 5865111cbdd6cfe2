//! Responses that are read to their end first, so that one which is cut short or holds an error can be retried.

use std::time::SystemTime;

use bytes::Bytes;
use http::response::Parts;
use http::{HeaderMap, Method, StatusCode};
use http_body::Body as _;
use serde_json::Value;
use undaunted::dialect::translate::Translator;
use undaunted::dialect::{self, Generation};
use undaunted::failure::Circumstance;
use undaunted::recovery::Signal;
use undaunted::{Delivery, Failure, Kind};

use super::context::Call;
use super::exchange::{Ended, Exchange, Output, not_a_stream};
use super::{flowing, translated};
use crate::http_client::Body;
use crate::proxy::headers::{self, Compression};
use crate::proxy::ledger;
use crate::proxy::limits::{Excess, Gathered};
use crate::proxy::problem::Problem;
use crate::proxy::reply::{Reply, broken_gzip};
use crate::proxy::request::Repetition;

/// `sent` is the body of the request.
pub(super) async fn gather(
    exchange: &Exchange,
    sent: Bytes,
    translator: Option<Box<Translator>>,
    head: Parts,
    mut body: Body,
) -> Result<Ended, Failure> {
    let translator = translator.filter(|_| head.status.is_success());
    let too_large =
        |excess: Excess| Failure::new(Kind::Other).with_reason(format!("the answer is {}", excess.describe()));
    let mut gathered = match Gathered::new(&exchange.call.shared.bytes, body.size_hint().lower()) {
        Ok(gathered) => gathered,
        Err(excess) if translator.is_some() => return Err(too_large(excess)),
        // Boxed, like the other rare paths, to keep the common call small.
        Err(_) => return Box::pin(spill(exchange, head, Vec::new(), body)).await,
    };
    while let Some(chunk) = body.next_chunk().await? {
        match gathered.push(&chunk) {
            Ok(()) => {}
            Err(excess) if translator.is_some() => return Err(too_large(excess)),
            Err(_) => return Box::pin(spill(exchange, head, vec![gathered.finish(), chunk], body)).await,
        }
        if exchange.call.inbound.caller.timeout.is_some() {
            exchange.signal(Signal::Bytes);
        }
    }
    let mut reply = Reply { status: head.status, headers: head.headers, body: gathered.finish() };
    match translator {
        Some(translator) => match Box::pin(translated::whole(exchange, translator, reply)).await {
            Ok(translated) => reply = translated,
            Err(failed) => return Ok(*failed),
        },
        None if exchange.may_pin_a_response() => {
            translated::note_response(exchange, &reply.decoded().unwrap_or_default())
        }
        None => {}
    }
    match exchange.call.meaning.repetition {
        Repetition::KeyedWrite => Ok(judge_keyed(&exchange.call, reply)),
        _ => judge(&exchange.call, &sent, reply),
    }
}

fn judge(call: &Call, sent: &[u8], reply: Reply) -> Result<Ended, Failure> {
    let (status, headers, meaning, now) = (reply.status.as_u16(), &reply.headers, &call.meaning, SystemTime::now());
    let plain = reply.decoded().map_err(broken_gzip)?;
    let is_readable = headers::compression(headers) != Compression::Other;
    // Elsewhere a 2xx that mentions an error is only describing something, such as a failed batch.
    let is_from_a_model = || meaning.model.is_some() && headers::content_type(headers).contains("json");
    let mut reading = match meaning.api {
        Some(api) if is_readable => {
            Generation::default().with_api(api).with_request(sent).read(status, headers, &plain, now)
        }
        None if is_readable && call.inbound.method == Method::POST && is_from_a_model() => {
            dialect::read(status, headers, &plain, now)
        }
        _ => {
            let mut reading = dialect::Reading::default();
            reading.failure = dialect::classify_http(status, headers, &plain, now);
            reading
        }
    };
    reading.failure = reading.failure.map(|failure| call.shared.rules.apply(failure, headers, &plain));
    let (failure, usage) = (reading.failure, reading.usage);
    let is_answer = |failure: &&Failure| {
        [Circumstance::Answered, Circumstance::Suspect, Circumstance::BadSample].into_iter().any(|it| failure.is(it))
    };
    let output = match failure.as_ref().filter(|failure| !is_answer(failure)) {
        _ if !reply.status.is_success() => Output::Reply(reply),
        None if meaning.is_stream && call.responder.is_flowing() && !reply.holds_events() => return Err(not_a_stream()),
        None => Output::Reply(reply),
        // An SDK that expects events would find none, and take the error for an empty answer.
        Some(failure) if states_an_error(&plain) => {
            let status = if meaning.is_stream { Problem::status_for(failure.kind) } else { reply.status };
            Output::Reply(Reply { status, ..reply })
        }
        // Under its 2xx, a login page or what is left of a broken answer would pass for an answer.
        Some(_) => Output::Disguised(reply.headers.clone(), String::from_utf8_lossy(&plain).into_owned()),
    };
    Ok(Ended::new(failure, Some(output)).with_usage(usage))
}

fn states_an_error(body: &[u8]) -> bool {
    serde_json::from_slice::<Value>(body).is_ok_and(|document| {
        !document["error"].is_null() || !document[0]["error"].is_null() || document["object"] == "error"
    })
}

/// A write that goes through the ledger leaves a receipt, for its repeats.
fn judge_keyed(call: &Call, reply: Reply) -> Ended {
    let failure = classify_keyed(call, reply.status, &reply.headers, &reply.body);
    let receipt = ledger::receipt(&reply);
    Ended::new(failure, Some(Output::Reply(reply))).with_receipt(receipt)
}

fn classify_keyed(call: &Call, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Failure> {
    // These two ask for the same request to be sent elsewhere, so the write has not happened and its key stays free.
    if matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
        let failure = Failure::new(Kind::InvalidRequest).with_delivery(Delivery::Refused);
        return Some(failure.with_status(status.as_u16()).with_reason("redirected"));
    }
    classify(call, status, headers, body)
}

fn classify(call: &Call, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Failure> {
    let failure = dialect::classify_http(status.as_u16(), headers, body, SystemTime::now())?;
    Some(call.shared.rules.apply(failure, headers, body))
}

/// A response that cannot be held. An answer may have been paid for, so it is passed on unchecked, unless its
/// attempt has to be able to outlive the client.
async fn spill(exchange: &Exchange, head: Parts, read: Vec<Bytes>, body: Body) -> Result<Ended, Failure> {
    let call = &exchange.call;
    if call.meaning.repetition == Repetition::KeyedWrite {
        return Ok(Ended::new(classify_keyed(call, head.status, &head.headers, &[]), None));
    }
    match classify(call, head.status, &head.headers, &[]) {
        Some(failure) => Err(failure),
        None => flowing::pass_through(exchange, head, read, body).await,
    }
}
