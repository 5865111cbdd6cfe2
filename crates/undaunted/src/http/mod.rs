//! Recovery for an HTTP client: a tower layer and a reqwest middleware, on the same executor.
//!
//! Each origin has its own gate. Requests with an idempotent method are retried freely. POST, PATCH
//! and unknown methods are writes, sent again only when they are known not to have arrived, unless
//! you declare otherwise with [`Repeat`].
//!
//! A response that is still an error after the last attempt is returned as a response, and every
//! response has the call's [`Report`] among its extensions.

mod body;
#[cfg(feature = "tower")]
mod layer;
#[cfg(feature = "reqwest")]
mod middleware;
#[cfg(feature = "reqwest")]
mod status;

use std::error::Error as StdError;
use std::future::Future;
use std::sync::Mutex;
use std::time::SystemTime;

use bytes::Bytes;
use http::{Method, Response};

use crate::dialect::classify_http;
use crate::failure::Delivery;
use crate::gate::Gates;
use crate::recovery::{Attempt, Effect, Plan, Report, Target};
use crate::sync::lock;
use crate::{Error, Executor, Policy};
pub use body::ReadAhead;
#[cfg(feature = "tower")]
pub use layer::Resilient;
#[cfg(feature = "reqwest")]
pub use status::{StatusError, error_for_status};

/// An error from the client underneath, or from a response's body. Downcast it for the original.
pub type BoxError = Box<dyn StdError + Send + Sync>;

/// Whether a request may be sent twice. Put it in a request's extensions, or set it for all POST
/// and PATCH requests with [`Resilience::posts_are`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repeat {
    /// Repeating it is harmless, as with a search or a model call.
    Safe,
    /// It is never sent again if it may have arrived.
    Write,
    /// A write whose receiver drops repeats, by a key that the request carries.
    Deduplicated,
}

/// A tower `Layer` and a reqwest `Middleware`. A clone shares its gates.
#[derive(Debug, Clone)]
pub struct Resilience {
    policy: Policy,
    gates: Gates,
    posts: Repeat,
    #[cfg(feature = "reqwest")]
    may_redirect: bool,
}

impl Resilience {
    /// Recovers requests under `policy`.
    pub fn new(policy: Policy) -> Self {
        for setting in policy.stream_settings() {
            tracing::warn!("`{setting}` has no effect, because a response is handed over before its stream is read");
        }
        Self {
            policy,
            gates: Gates::new(),
            posts: Repeat::Write,
            #[cfg(feature = "reqwest")]
            may_redirect: true,
        }
    }

    /// Declares what POST, PATCH and unknown methods are, where a request does not say.
    #[must_use]
    pub fn posts_are(self, posts: Repeat) -> Self {
        Self { posts, ..self }
    }

    /// Takes its gates, which are named by origin, from a set that others use too.
    #[must_use]
    pub fn with_gates(self, gates: Gates) -> Self {
        Self { gates, ..self }
    }

    fn plan(&self, policy: Policy, method: &Method, origin: &str, declared: Option<Repeat>) -> Plan {
        // No path in the name: paths and queries can hold keys, and names are logged.
        let target = Target::ungated(origin).with_gate(self.gates.get(origin));
        let plan = Plan::over(method.as_str(), policy, [target]);
        match declared.unwrap_or(if method.is_idempotent() { Repeat::Safe } else { self.posts }) {
            Repeat::Safe if matches!(*method, Method::PUT | Method::DELETE) => plan.stateful(),
            Repeat::Safe => plan,
            Repeat::Write => plan.with_effect(Effect::SingleRequestWrite),
            Repeat::Deduplicated => plan.with_effect(Effect::SingleRequestWrite).deduplicated(),
        }
    }
}

impl Default for Resilience {
    fn default() -> Self {
        Self::new(Policy::tool())
    }
}

/// Marks a response that came from further on than the request was sent. Its status says nothing of
/// what the first receiver did.
#[derive(Clone, Copy)]
struct Redirected;

async fn recover<B, F>(
    plan: Plan,
    mut send: impl FnMut(Attempt) -> F,
) -> Result<Response<ReadAhead<B>>, Error<BoxError>>
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>>,
    F: Future<Output = Result<Response<B>, BoxError>>,
{
    let refusal = Mutex::new(None);
    let keep = &|response| std::mem::replace(&mut *lock(&refusal), response);
    let mut report: Option<Report> = None;
    let executor = Executor::over(plan);
    let call = executor.call().on_report(|finished| report = Some(finished.clone())).run(|attempt| {
        let sent = send(attempt);
        async move {
            keep(None);
            let response = ReadAhead::read(sent.await?).await?;
            let (status, headers) = (response.status().as_u16(), response.headers());
            let Some(mut failure) = classify_http(status, headers, response.body().start(), SystemTime::now()) else {
                return Ok(response);
            };
            if response.extensions().get::<Redirected>().is_some() {
                failure.delivery = Delivery::Unknown;
            }
            keep(Some(response));
            Err(BoxError::from(failure))
        }
    });
    let mut response = call.await.or_else(|error| keep(None).ok_or(error))?;
    if let Some(report) = report {
        response.extensions_mut().insert(report);
    }
    Ok(response)
}
