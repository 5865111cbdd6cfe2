//! A request's head, as the targets and the ledger see it.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, Method};
use hyper::upgrade::OnUpgrade;

use crate::proxy::host::Host;
use crate::proxy::keys::{self, Fingerprint};
use crate::proxy::limits::Share;
use crate::proxy::sdk::Caller;

pub(in crate::proxy) const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
/// Labels for the ledger. It is not forwarded.
pub(in crate::proxy) const LABEL: HeaderName = HeaderName::from_static("x-undaunted-label");

#[derive(Debug)]
pub(in crate::proxy) struct Inbound {
    pub(in crate::proxy) method: Method,
    /// What follows the route's prefix.
    pub(in crate::proxy) path: String,
    /// The client's paths begin with the route's name.
    pub(in crate::proxy) is_prefixed: bool,
    pub(in crate::proxy) query: Option<String>,
    pub(in crate::proxy) headers: HeaderMap,
    /// Our token was taken out of a header other than `Authorization`.
    pub(in crate::proxy) had_token_header: bool,
    pub(in crate::proxy) caller: Caller,
    /// Set if the client asks for a WebSocket.
    pub(in crate::proxy) upgrade: Option<OnUpgrade>,
    /// Set if the client is in this process.
    pub(in crate::proxy) host: Option<Arc<dyn Host>>,
    /// Counts it among the calls in progress.
    pub(in crate::proxy) _place: Share,
}

impl Inbound {
    pub(in crate::proxy) fn parameters(&self) -> impl Iterator<Item = &str> {
        self.query.iter().flat_map(|query| query.split('&'))
    }

    /// The caller's keys, bare.
    pub(in crate::proxy) fn keys(&self) -> impl Iterator<Item = &[u8]> {
        let headers = self.headers.iter().filter(|(name, _)| keys::KEY_HEADERS.contains(name));
        let parameters = self.parameters().filter(|parameter| keys::is_secret_parameter(parameter));
        let values = parameters.filter_map(|parameter| Some(parameter.split_once('=')?.1.as_bytes()));
        headers.map(|(name, value)| keys::without_scheme(name, value)).chain(values)
    }

    /// The same for a request and its client's repeat of it, and for nobody else's.
    pub(in crate::proxy) fn fingerprint(&self, route: &str, body: &[u8]) -> Fingerprint {
        // Tracing and the SDKs' own bookkeeping change from one try to the next.
        let varies = |name: &str| name.starts_with("x-stainless-") || name.contains("trace") || name == "baggage";
        let headers = self.headers.iter().filter(|(name, _)| !varies(name.as_str()));
        let line = format!("{route} {} {} {:?}", self.method, self.path, self.query);
        Fingerprint::of_secrets(headers.map(|(_, value)| value.as_bytes()).chain([line.as_bytes(), body]).collect())
    }
}
