//! A server behind Streamable HTTP: with a session up to revision 2025-11-25, and without one after it.

mod events;
mod mirror;
mod post;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use tokio::task::AbortHandle;
use tokio::time::timeout;
use undaunted::failure::Circumstance;
use undaunted::{Delivery, Failure, Kind};
use url::{Position, Url};

use super::fault::Fault;
use super::link::Link;
use super::wire::{Id, Message};
use crate::http_client::{Body, HttpClient};
use crate::sync::lock;
pub(super) use mirror::Mirror;

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

const MAX_REDIRECTS: usize = 3;

/// Where a server is, and what to show it.
pub(crate) struct Endpoint {
    client: HttpClient,
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    has_answered: AtomicBool,
}

impl Endpoint {
    pub(crate) fn new(url: Url, headers: HeaderMap) -> Self {
        Self { client: HttpClient::from_env(), url, headers, has_answered: false.into() }
    }

    /// The URL without its query, which may hold a key.
    fn name(&self) -> &str {
        &self.url[..Position::AfterPath]
    }

    /// Follows a redirect that keeps the method and stays on the host, such as from `/mcp` to `/mcp/`.
    async fn send(&self, method: Method, own: HeaderMap, body: Bytes) -> Result<Response<Body>, Fault> {
        let mut headers = HeaderMap::new();
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("undaunted/", env!("CARGO_PKG_VERSION"))));
        headers.extend(self.headers.clone());
        headers.extend(own);
        let mut url = self.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = Request::new(Full::new(body.clone()));
            let Ok(uri) = url.as_str().parse() else { break };
            (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) =
                (method.clone(), uri, headers.clone());
            let response = self.client.send(request).await.map_err(|error| self.fault(error.failure()))?;
            self.has_answered.store(true, Ordering::Relaxed);
            if !matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
                return Ok(response);
            }
            match response.headers().get(LOCATION).and_then(|location| url.join(location.to_str().ok()?).ok()) {
                Some(next) if next.origin() == self.url.origin() => url = next,
                _ => break,
            }
        }
        let reason = "redirected to another host, or in a circle; give `--url` the final address";
        Err(self.fault(Failure::new(Kind::NotFound).with_delivery(Delivery::Refused).with_reason(reason)))
    }

    /// The path goes to the client alone, since some servers keep a key in it.
    fn fault(&self, mut failure: Failure) -> Fault {
        // A tool's gate knows only whether that tool has answered, and would take an outage for a typo in the URL.
        if failure.is(Circumstance::Unreachable) && self.has_answered.load(Ordering::Relaxed) {
            failure.circumstance = None;
        }
        Fault::from(failure).with_detail(format!("The server's URL is {}", self.name()))
    }
}

/// What one link has agreed with the endpoint.
#[derive(Clone)]
pub(super) struct Session {
    endpoint: Arc<Endpoint>,
    /// The session's id and revision, once `initialize` has been answered.
    agreed: Arc<Mutex<HeaderMap>>,
    /// The server has been out of reach since it last showed that it knows the session.
    out_of_touch: Arc<AtomicBool>,
}

impl Session {
    pub(super) fn new(endpoint: Arc<Endpoint>) -> Self {
        Self { endpoint, agreed: Arc::default(), out_of_touch: Arc::default() }
    }

    /// Posts a request on a task of its own, which settles it on the link.
    pub(super) fn request(&self, link: Arc<Link>, id: Id, request: Message) -> AbortHandle {
        let session = self.clone();
        let task = tokio::spawn(async move {
            if link.mark_sent(&id, true)
                && let Err(fault) = post::exchange(&session, &link, &id, request).await
            {
                link.settle(&id, Err(fault));
            }
        });
        task.abort_handle()
    }

    pub(super) async fn tell(&self, link: &Arc<Link>, message: Message) {
        let completes_handshake = message.method() == "notifications/initialized";
        if let Err(fault) = post::deliver(self, link, message).await {
            tracing::warn!("the server did not take a notification or a response: {}", fault.failure);
        }
        if completes_handshake {
            tokio::spawn(events::listen(self.clone(), link.clone()));
        }
    }

    /// Tells the server that it can forget the session.
    pub(super) async fn close(&self) {
        if self.has_id() {
            let request = self.send(Method::DELETE, self.headers(), Bytes::new());
            // It will expire in any case.
            let _ = timeout(Duration::from_secs(1), request).await;
        }
    }

    /// Whether the server may have been restarted, and have lost the session.
    pub(super) fn may_be_forgotten(&self) -> bool {
        self.out_of_touch.load(Ordering::Relaxed) && self.has_id()
    }

    async fn send(&self, method: Method, headers: HeaderMap, body: Bytes) -> Result<Response<Body>, Fault> {
        let sent = self.endpoint.send(method, headers, body).await;
        match &sent {
            Ok(response) if response.status().is_success() => self.out_of_touch.store(false, Ordering::Relaxed),
            Err(fault) if fault.failure.delivery == Delivery::NotSent => {
                self.out_of_touch.store(true, Ordering::Relaxed);
            }
            _ => {}
        }
        sent
    }

    fn headers(&self) -> HeaderMap {
        lock(&self.agreed).clone()
    }

    fn has_id(&self) -> bool {
        lock(&self.agreed).contains_key(SESSION_ID)
    }

    async fn post(&self, link: &Link, message: Message) -> Result<Response<Body>, Fault> {
        let opens = message.method() == "initialize";
        let mut headers = match message.revision() {
            _ if opens => HeaderMap::new(),
            Some(revision) => mirror::headers(&message, &revision, link.catalogue()),
            None => self.headers(),
        };
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let response = self.send(Method::POST, headers, message.into_line().into()).await?;
        if opens && response.status().is_success() {
            let id = response.headers().get(SESSION_ID).map(|id| (SESSION_ID, id.clone()));
            *lock(&self.agreed) = id.into_iter().collect();
        }
        Ok(response)
    }

    /// Takes the revision from the result of `initialize`.
    fn agree(&self, result: &Message) {
        let revision = result.get::<String>(&["protocolVersion"]).and_then(|revision| revision.parse().ok());
        lock(&self.agreed).extend(revision.map(|revision| (VERSION, revision)));
    }
}
