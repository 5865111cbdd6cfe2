//! One POST, and what its response means.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::{Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use tokio::time::timeout;
use undaunted::dialect::classify_http;
use undaunted::{Failure, Kind};

use super::events::{Events, is_event_stream};
use super::expiry::{self, Refusal};
use super::session::Session;
use crate::http_client::{Body, HttpError};
use crate::mcp::fault::Fault;
use crate::mcp::link::Link;
use crate::mcp::wire::{self, Id, LIMIT, Message, Packet, Role};

/// How much of a response that is not JSON-RPC is quoted to the client, in characters.
const QUOTED: usize = 500;

/// Sends a request, and gives the link all that comes back. `Ok` means that the request is settled.
pub(super) async fn exchange(session: &Session, link: &Arc<Link>, id: &Id, request: Message) -> Result<(), Fault> {
    let opens = request.method() == "initialize";
    let stateless = request.revision().is_some();
    let in_session = !opens && !stateless && session.has_id();
    let method = in_session.then(|| request.method().to_owned());
    let response = accepted(session, link, session.post(link, request).await?, method.as_deref()).await?;
    let status = response.status();
    let receive = async |message: Message| {
        if opens && message.role() == Role::Result {
            session.agree(&message);
        }
        // This response belongs to this request, whether or not the server has said so.
        let message =
            if message.role() == Role::Error && message.id().is_none() { message.with_id(id) } else { message };
        match method.as_deref().filter(|_| message.is_response()) {
            Some(method) if message.is_error() => {
                let refusal = Refusal { method, status, body: message.as_str(), error: Some(&message) };
                if let Some(expired) = refusal.ends_session(session, link).await {
                    return link.settle(id, Err(Fault { answer: Some(message.into()), ..expired }));
                }
            }
            Some(method) => expiry::note_answer(session, method, status),
            None => {}
        }
        link.receive(message).await;
    };
    if is_event_stream(&response) {
        let mut events = Events::new(response.into_body());
        while link.awaits(id) {
            match events.next().await? {
                Some(messages) => {
                    for message in messages {
                        receive(message).await;
                    }
                }
                None if stateless || !events.resume(session, link).await => {
                    return Err(Fault::broken("the server's stream ended before its answer"));
                }
                None => {}
            }
        }
        events.finish().await;
        return Ok(());
    }
    if status == StatusCode::ACCEPTED && in_session {
        // Some servers answer on the session's standing stream instead.
        return Ok(());
    }
    let body = wire::text(read(response.into_body()).await?);
    let quote = quote(&body);
    for message in Packet::parse(body).map(Packet::into_messages).unwrap_or_default() {
        receive(message).await;
    }
    if link.awaits(id) {
        let failure = Failure::new(Kind::ServerError).with_reason(format!("HTTP {status} with no JSON-RPC answer"));
        return Err(session.endpoint.locate(Fault::from(failure).with_words(quote)));
    }
    Ok(())
}

/// Sends a notification or a response.
pub(super) async fn deliver(session: &Session, link: &Arc<Link>, message: Message) -> Result<(), Fault> {
    // A 400 for one of these is too weak a reason to give up a session; the next request will tell.
    let sending = async { accepted(session, link, session.post(link, message).await?, None).await.map(drop) };
    timeout(Duration::from_secs(30), sending).await.unwrap_or_else(|_| Err(Failure::new(Kind::Timeout).into()))
}

/// The response, if its status is one of success. `method` is that of a request made in a session.
async fn accepted(
    session: &Session,
    link: &Arc<Link>,
    response: Response<Body>,
    method: Option<&str>,
) -> Result<Response<Body>, Fault> {
    if response.status().is_success() {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    // The status says enough, if the body cannot be had.
    let body = wire::text(read(body).await.unwrap_or_default());
    let failure = classify_http(head.status.as_u16(), &head.headers, body.as_bytes(), SystemTime::now());
    let failure = failure.unwrap_or_else(|| Failure::new(Kind::Other).with_reason(format!("HTTP {}", head.status)));
    let failure = session.endpoint.rules.apply(failure, &head.headers, body.as_bytes());
    let said = format!("HTTP {}. {}", head.status, quote(&body));
    let answer = Message::parse(body.clone()).ok().filter(|message| message.role() == Role::Error);
    if let Some(method) = method
        && let refusal = (Refusal { method, status: head.status, body: &body, error: answer.as_ref() })
        && let Some(expired) = refusal.ends_session(session, link).await
    {
        return Err(session.endpoint.locate(expired.with_words(said)));
    }
    Err(session.endpoint.locate(Fault { answer: answer.map(Box::new), said, ..failure.into() }))
}

async fn read(body: Body) -> Result<Vec<u8>, Fault> {
    match Limited::new(body, LIMIT).collect().await {
        Ok(body) => Ok(body.to_bytes().into()),
        Err(error) => {
            Err(error.downcast_ref::<HttpError>().map_or_else(Fault::too_large, |error| error.failure().into()))
        }
    }
}

fn quote(body: &str) -> String {
    format!("The server said: {}", body.trim().chars().take(QUOTED).collect::<String>())
}
