//! The server's address, which outlives any one session.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use bytes::Bytes;
use http::header::{LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use undaunted::dialect::Rules;
use undaunted::failure::Circumstance;
use undaunted::{Delivery, Failure, Kind};
use url::{Position, Url};

use crate::http_client::{Body, HttpClient};
use crate::mcp::fault::Fault;

const MAX_REDIRECTS: usize = 3;

/// Where a server is, and what to show it.
pub(crate) struct Endpoint {
    client: HttpClient,
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(super) rules: Rules,
    has_answered: AtomicBool,
    pub(super) renewals: Mutex<Renewals>,
}

/// What has followed from replacing sessions that only seemed to have expired.
#[derive(Default)]
pub(super) struct Renewals {
    /// The method whose refusal ended the last session, and when, until a newer session answers it.
    pub(super) on_trial: Option<(String, Instant)>,
    /// A refusal has outlived a new session, so this server refuses for other reasons too.
    pub(super) was_in_vain: bool,
}

impl Endpoint {
    pub(crate) fn new(url: Url, headers: HeaderMap, rules: Rules) -> Self {
        Self {
            client: HttpClient::from_env(),
            url,
            headers,
            rules,
            has_answered: false.into(),
            renewals: Mutex::default(),
        }
    }

    /// Adds the URL, without its query. It goes to the client alone, since some servers keep a key in the path too.
    pub(super) fn locate(&self, fault: Fault) -> Fault {
        fault.with_note(format!("The server's URL is {}", &self.url[..Position::AfterPath]))
    }

    /// Follows a redirect that keeps the method and stays on the host, such as from `/mcp` to `/mcp/`.
    pub(super) async fn send(&self, method: Method, own: HeaderMap, body: Bytes) -> Result<Response<Body>, Fault> {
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

    fn fault(&self, mut failure: Failure) -> Fault {
        // A tool's gate knows only whether that tool has answered, and would take an outage for a typo in the URL.
        if failure.is(Circumstance::Unreachable) && self.has_answered.load(Ordering::Relaxed) {
            failure.circumstance = None;
        }
        self.locate(failure.into())
    }
}
