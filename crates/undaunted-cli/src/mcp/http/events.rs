//! Streams of server-sent events, and picking them up again where they broke.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, future};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Method, Response, StatusCode};
use http_body_util::BodyExt;
use sse_stream::{Sse, SseByteStream};
use tokio::time::{sleep, timeout};

use super::session::Session;
use crate::http_client::Body;
use crate::mcp::backoff::Backoff;
use crate::mcp::fault::Fault;
use crate::mcp::link::Link;
use crate::mcp::wire::{LIMIT, Message, Packet};

/// How far the parser may read into one event: the limit, and room for the rest of the last chunk.
const ROOM: usize = LIMIT + (1 << 20);

/// How often in a row a broken response may fail to be resumed.
const MAX_RESUMPTIONS: u32 = 4;

pub(super) struct Events {
    stream: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// Bytes read since the last event.
    unparsed: Arc<AtomicUsize>,
    last_id: Option<HeaderValue>,
    /// How long the server has asked us to wait before connecting again.
    retry: Duration,
    backoff: Backoff,
}

/// Why a GET gave no stream.
enum Closed {
    ForNow,
    NotFound,
    ForGood,
}

impl Events {
    pub(super) fn new(body: Body) -> Self {
        let stream = futures_util::stream::empty().boxed();
        let (unparsed, backoff) = Default::default();
        let mut events = Self { stream, unparsed, last_id: None, retry: Duration::ZERO, backoff };
        events.read_from(body);
        events
    }

    fn read_from(&mut self, body: Body) {
        self.unparsed = Arc::default();
        let unparsed = self.unparsed.clone();
        let chunks = body.into_data_stream().take_while(move |chunk| {
            future::ready(unparsed.fetch_add(chunk.as_ref().map_or(0, Bytes::len), Ordering::Relaxed) <= ROOM)
        });
        self.stream = SseByteStream::new(chunks).boxed();
    }

    /// The messages of the next event, or `None` once the connection has ended, in whatever way.
    pub(super) async fn next(&mut self) -> Result<Option<Vec<Message>>, Fault> {
        let event = self.stream.next().await;
        let unparsed = self.unparsed.swap(0, Ordering::Relaxed);
        let Some(Ok(event)) = event else { return if unparsed > ROOM { Err(Fault::too_large()) } else { Ok(None) } };
        if let Some(id) = event.id.and_then(|id| HeaderValue::try_from(id).ok())
            && self.last_id.as_ref() != Some(&id)
        {
            self.last_id = Some(id);
            self.backoff.reset();
        }
        self.retry = event.retry.map_or(self.retry, Duration::from_millis);
        let data = event.data.filter(|_| event.event.as_deref().is_none_or(|name| matches!(name, "" | "message")));
        match data.unwrap_or_default() {
            data if data.len() > LIMIT => Err(Fault::too_large()),
            data => Ok(Some(Packet::parse(data).map(Packet::into_messages).unwrap_or_default())),
        }
    }

    /// Reads to the end, which lets the connection be used again.
    pub(super) async fn finish(self) {
        let _ = timeout(Duration::from_secs(1), self.stream.count()).await;
    }

    /// Asks for the rest of a response whose connection has ended. That runs nothing again, so it suits writes too.
    pub(super) async fn resume(&mut self, session: &Session, link: &Link) -> bool {
        while self.last_id.is_some() && self.backoff.failures() < MAX_RESUMPTIONS {
            sleep(self.backoff.next().max(self.retry)).await;
            match self.reconnect(session).await {
                Ok(()) => {
                    // A server that has us poll, by closing with `retry` set, may have nothing new for a long time.
                    if !self.retry.is_zero() {
                        self.backoff.reset();
                    }
                    return true;
                }
                Err(Closed::ForNow) if !link.is_retired() => {}
                Err(_) => break,
            }
        }
        false
    }

    async fn reconnect(&mut self, session: &Session) -> Result<(), Closed> {
        let mut headers = session.headers();
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        if let Some(id) = &self.last_id {
            headers.insert("last-event-id", id.clone());
        }
        let response = session.send(Method::GET, headers, Bytes::new()).await.map_err(|_| Closed::ForNow)?;
        match response.status() {
            StatusCode::OK if is_event_stream(&response) => self.read_from(response.into_body()),
            StatusCode::NOT_FOUND => return Err(Closed::NotFound),
            // A conflict is with our own last connection, whose end the server has yet to notice.
            StatusCode::CONFLICT | StatusCode::TOO_MANY_REQUESTS => return Err(Closed::ForNow),
            status if status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED => return Err(Closed::ForNow),
            _ => return Err(Closed::ForGood),
        }
        Ok(())
    }
}

pub(super) fn is_event_stream(response: &Response<Body>) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with("text/event-stream"))
}

/// Keeps open the stream on which a session's server speaks unasked, if it offers one.
pub(super) async fn listen(session: Session, link: Arc<Link>) {
    let listening = async {
        let (mut events, mut backoff, mut was_offered) = (Events::new(Body::whole("")), Backoff::default(), false);
        loop {
            let start = Instant::now();
            match events.reconnect(&session).await {
                Ok(()) => was_offered = true,
                Err(Closed::ForNow) => {}
                // Without that history, a 404 may only mean that the server has no route for GET.
                Err(Closed::NotFound) if was_offered && session.has_id() => return link.retire(),
                Err(_) => return,
            }
            loop {
                match events.next().await {
                    Ok(Some(messages)) => {
                        for message in messages {
                            link.receive(message).await;
                        }
                    }
                    Ok(None) => break,
                    Err(_) => {
                        link.receive_too_large(None);
                        // Resuming would only bring the same event again.
                        events.last_id = None;
                    }
                }
            }
            sleep(backoff.after(start.elapsed()).max(events.retry)).await;
        }
    };
    tokio::select! {
        () = listening => {}
        () = link.retired() => {}
    }
}
