//! Responses that reach the client as they come: a model's events through the stream holder, and others unread.

use std::time::SystemTime;

use bytes::Bytes;
use http::response::Parts;
use undaunted::dialect::translate::Translator;
use undaunted::recovery::Signal;
use undaunted::stream::{Ending, SseHolder};
use undaunted::{Failure, Kind, dialect};

use super::exchange::{Ended, Exchange, Output, not_a_stream};
use super::source::Source;
use super::translated;
use crate::http_client::Body;
use crate::proxy::reply::Reply;

/// Moves a stream of events through the holder to the client, until it ends.
pub(super) async fn relay(
    exchange: &Exchange,
    translator: Option<Box<Translator>>,
    head: Parts,
    body: Body,
) -> Result<Ended, Failure> {
    let (call, Parts { status, mut headers, .. }) = (&*exchange.call, head);
    let pins_a_response = translator.is_none() && exchange.may_pin_a_response();
    let mut source = Source::new(exchange, translator, &mut headers, body);
    let mut holder = SseHolder::new(call.route.config.hold).with_rules(call.shared.rules.clone());
    let mut offer = Some(call.responder.offer(exchange.number, status, headers.clone()));
    let mut share = call.shared.bytes.share();

    let ending = loop {
        let ending = match source.next(exchange).await {
            Ok(Some(bytes)) => match holder.feed(&bytes) {
                Ok(()) => holder.is_over().then(|| holder.end(None)),
                Err(failure) => Some(Ending::Broken(failure)),
            },
            Ok(None) => Some(holder.end(None)),
            Err(failure) => Some(holder.end(Some(failure))),
        };
        std::iter::from_fn(|| holder.poll_signal()).for_each(|signal| exchange.signal(signal));
        if let Some((offer, opening)) = offer.as_ref().zip(holder.take_opening()) {
            if pins_a_response {
                translated::note_response(exchange, opening.as_bytes());
            }
            offer.set_opening(opening);
        }
        if let Some(released) = holder.take_released() {
            if let Some(offer) = offer.take() {
                exchange.commit(status, &headers);
                offer.accept();
            }
            exchange.deliver(released).await;
        }
        call.responder.set_answered(holder.is_answered());
        if let Some(ending) = ending {
            break ending;
        }
        share
            .resize(holder.held_len())
            .map_err(|excess| Failure::new(Kind::Other).with_reason(format!("the stream is {}", excess.describe())))?;
    };
    Ok(match (ending, holder.error_data()) {
        (Ending::Whole(remark), _) => Ended::new(remark, None),
        (Ending::Doubtful(failure), _) => {
            let reply = Reply { status, headers, body: share.attach(holder.into_held()) };
            Ended::failure(failure, Some(Output::Reply(reply)))
        }
        (Ending::Broken(failure), None) => return Err(failure),
        (Ending::Broken(failure), Some(data)) => {
            // Read with the headers, an error may yield a hint that its event lacks.
            let with_headers = dialect::classify(status.as_u16(), &headers, data.as_bytes(), SystemTime::now());
            let hint = with_headers.and_then(|failure| failure.wait_hint).or(failure.wait_hint);
            Ended::failure(failure.with_wait_hint(hint), Some(Output::Disguised(headers, data.to_owned())))
        }
    })
}

/// Passes on a body that we cannot judge, beginning with what has been `read` of it.
pub(super) async fn pass_through(
    exchange: &Exchange,
    head: Parts,
    read: Vec<Bytes>,
    mut body: Body,
) -> Result<Ended, Failure> {
    if exchange.call.responder.is_flowing() {
        return Err(not_a_stream());
    }
    exchange.call.responder.unset_keep_alive();
    exchange.signal(Signal::Content);
    exchange.commit(head.status, &head.headers);
    for chunk in read {
        exchange.deliver(chunk).await;
    }
    while let Some(chunk) = body.next_chunk().await? {
        exchange.signal(Signal::Content);
        exchange.deliver(chunk).await;
    }
    Ok(Ended::new(None, None))
}
