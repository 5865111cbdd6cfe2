//! The proxy's engine, for `createFetch`. It orders each attempt, and JavaScript sends it.

use std::sync::Arc;

use bytes::Bytes;
use napi::Result;
use napi::bindgen_prelude::{Buffer, Uint8Array};
use napi_derive::napi;
use serde_json::{Value, json};
use undaunted::store;
use undaunted_cli::embedded::{self, Client, Order, Reply, Request};

use crate::convert::{invalid, parse, stringify};
use crate::ledger::Store;
use crate::machines::describe;
use crate::wake::{Callback, waker};

/// The largest request that the engine takes.
#[napi]
pub const MAX_BODY: u32 = embedded::MAX_BODY as u32;

/// Wakes the exchanges of one event loop.
#[napi]
pub struct Bell {
    wake: Arc<Callback>,
}

#[napi]
impl Bell {
    /// `wake` is called with the id of an exchange that has news.
    #[napi(constructor)]
    pub fn new(wake: Callback) -> Self {
        Self { wake: Arc::new(wake) }
    }
}

/// A route with its options.
#[napi]
pub struct Engine {
    inner: embedded::Engine,
    fleet: Option<store::Store>,
}

#[napi]
impl Engine {
    /// `store` is the ledger for keyed writes. Gates are shared through any `fleet`.
    #[napi(constructor)]
    pub fn new(options: String, store: &Store, fleet: Option<&Store>) -> Result<Self> {
        undaunted_bridge::log::start();
        let inner = embedded::Engine::new(parse(&options)?, Some(store.inner.clone())).map_err(invalid)?;
        Ok(Self { inner, fleet: fleet.map(|store| store.inner.clone()) })
    }

    /// Begins a call. `head` is a JSON list of the request's method, URL and headers.
    #[napi]
    pub fn start(&self, bell: &Bell, id: u32, head: String, body: Uint8Array, skips_waits: bool) -> Result<Exchange> {
        let (method, url, headers) = parse(&head)?;
        let body = Bytes::copy_from_slice(&body);
        let request = Request { method, url, headers, body, base_url: None, client: Client::Sdk };
        let gates = undaunted_bridge::named_gates(self.fleet.as_ref());
        let clock = undaunted_bridge::driver_clock(skips_waits);
        Ok(Exchange { call: self.inner.start_by(clock, request, gates, waker(&bell.wake, id)).map_err(invalid)? })
    }
}

/// An order or a part of a reply.
#[napi(object, object_from_js = false)]
pub struct Message {
    /// JSON, whose `type` says what it is.
    pub fields: String,
    /// A request's body, or a piece of the response's.
    pub bytes: Option<Buffer>,
}

fn message(fields: Value, bytes: Option<Bytes>) -> Message {
    Message { fields: stringify(fields), bytes: bytes.map(|bytes| Vec::from(bytes).into()) }
}

/// One call. Each method is that of [`embedded::Call`].
#[napi]
pub struct Exchange {
    call: embedded::Call,
}

#[napi]
impl Exchange {
    /// The next thing to do.
    #[napi]
    pub fn next_order(&self) -> Option<Message> {
        Some(match self.call.next_order()? {
            Order::Send { attempt, method, url, headers, body, is_home } => message(
                json!({
                    "type": "send", "attempt": attempt, "method": method, "url": url, "headers": headers,
                    "isHome": is_home,
                }),
                Some(body),
            ),
            Order::Abort { attempt } => message(json!({"type": "abort", "attempt": attempt}), None),
            Order::Resume { attempt } => message(json!({"type": "resume", "attempt": attempt}), None),
            Order::Done => message(json!({"type": "done"}), None),
        })
    }

    /// The next part of the response.
    #[napi]
    pub fn next_reply(&self) -> Option<Message> {
        Some(match self.call.next_reply()? {
            Reply::Head { status, headers, attempt, unanswered } => message(
                json!({
                    "type": "head", "status": status, "headers": headers, "attempt": attempt,
                    "isUnanswered": unanswered.is_some(),
                }),
                None,
            ),
            Reply::Chunk(chunk) => message(json!({"type": "chunk"}), Some(chunk)),
            Reply::End => message(json!({"type": "end"}), None),
            Reply::Broken { attempt } => message(json!({"type": "broken", "attempt": attempt}), None),
        })
    }

    /// An attempt's response has begun. `headers` is a JSON list of pairs.
    #[napi]
    pub fn head(&self, attempt: u32, status: u16, headers: String) -> Result<()> {
        parse::<embedded::Headers>(&headers).map(|headers| self.call.head(attempt, status, &headers))
    }

    /// More of an attempt's body. Returns whether there is room for more.
    #[napi]
    pub fn chunk(&self, attempt: u32, chunk: Uint8Array) -> bool {
        self.call.chunk(attempt, Bytes::copy_from_slice(&chunk))
    }

    /// An attempt's body is whole.
    #[napi]
    pub fn end(&self, attempt: u32) {
        self.call.end(attempt);
    }

    /// An attempt got no response, or only part of one.
    #[napi]
    pub fn fail(&self, attempt: u32, failure: String) -> Result<()> {
        parse(&failure).map(|failure| self.call.fail(attempt, failure))
    }

    /// The client has left.
    #[napi]
    pub fn cancel(&self) {
        self.call.cancel();
    }

    /// The account of the call, once it has ended.
    #[napi]
    pub fn report(&self) -> Option<String> {
        self.call.report().as_ref().map(describe)
    }
}
