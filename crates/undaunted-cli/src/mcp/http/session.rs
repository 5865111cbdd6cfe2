//! One session: its id and revision, which every request in it carries.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response};
use tokio::time::timeout;
use undaunted::Delivery;

use super::endpoint::Endpoint;
use crate::http_client::Body;
use crate::mcp::fault::Fault;
use crate::mcp::link::Link;
use crate::mcp::mirror::{self, VERSION};
use crate::mcp::wire::Message;
use crate::sync::lock;

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");

/// What one link has agreed with the endpoint.
#[derive(Clone)]
pub(crate) struct Session {
    pub(super) endpoint: Arc<Endpoint>,
    /// The session's id and revision, once `initialize` has been answered.
    agreed: Arc<Mutex<HeaderMap>>,
    /// The server has been out of reach since it last showed that it knows the session.
    out_of_touch: Arc<AtomicBool>,
}

impl Session {
    pub(crate) fn new(endpoint: Arc<Endpoint>) -> Self {
        Self { endpoint, agreed: Arc::default(), out_of_touch: Arc::default() }
    }

    /// Tells the server that it can forget the session.
    pub(crate) async fn close(&self) {
        if self.has_id() {
            let request = self.send(Method::DELETE, self.headers(), Bytes::new());
            // It will expire in any case.
            let _ = timeout(Duration::from_secs(1), request).await;
        }
    }

    pub(super) fn is_out_of_touch(&self) -> bool {
        self.out_of_touch.load(Ordering::Relaxed)
    }

    pub(super) async fn send(&self, method: Method, headers: HeaderMap, body: Bytes) -> Result<Response<Body>, Fault> {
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

    pub(super) fn headers(&self) -> HeaderMap {
        lock(&self.agreed).clone()
    }

    pub(super) fn has_id(&self) -> bool {
        lock(&self.agreed).contains_key(SESSION_ID)
    }

    pub(super) async fn post(&self, link: &Link, message: Message) -> Result<Response<Body>, Fault> {
        let opens = message.method() == "initialize";
        let mut headers = match message.revision() {
            _ if opens => HeaderMap::new(),
            Some(revision) => mirror::headers(&message, &revision, |tool| link.catalogue.mirrors(tool)),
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
    pub(super) fn agree(&self, result: &Message) {
        let revision = result.get::<String>(&["protocolVersion"]).and_then(|revision| revision.parse().ok());
        lock(&self.agreed).extend(revision.map(|revision| (VERSION, revision)));
    }
}
