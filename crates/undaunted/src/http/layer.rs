//! The tower layer.

use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use http::{Request, Response, Uri};
use http_body::Body;
use tower::{Layer, Service, ServiceExt};

use super::body::{BoxError, ReadAhead};
use super::recover::recover;
use super::resilience::Resilience;
use crate::Error;

/// An HTTP service under [`Resilience`]. The request's body must be `Clone`, as `Full<Bytes>` is.
///
/// Put any layer that follows redirects outside this one, so that each attempt is one request.
#[derive(Debug, Clone)]
pub struct Resilient<S> {
    inner: S,
    resilience: Resilience,
}

impl<S> Layer<S> for Resilience {
    type Service = Resilient<S>;

    fn layer(&self, inner: S) -> Resilient<S> {
        Resilient { inner, resilience: self.clone() }
    }
}

impl<S, In, Out> Service<Request<In>> for Resilient<S>
where
    S: Service<Request<In>, Response = Response<Out>, Error: Into<BoxError>, Future: Send> + Clone + Send + 'static,
    In: Clone + Send + 'static,
    Out: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<ReadAhead<Out>>;
    type Error = Error<BoxError>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    /// Always ready: each attempt waits for the inner service, under the attempt's timeout.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let Self { inner, resilience } = self;
        let declared = request.extensions().get().copied();
        let plan = resilience.plan(resilience.policy.clone(), request.method(), &origin(request.uri()), declared);
        let (inner, reading) = (inner.clone(), resilience.reading(&plan, request.method(), request.uri().path()));
        Box::pin(recover(plan, reading, move |_| inner.clone().oneshot(request.clone()).map_err(Into::into)))
    }
}

fn origin(uri: &Uri) -> String {
    let Some(host) = uri.host() else { return "the service".to_owned() };
    let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{host}{port}", uri.scheme_str().unwrap_or("http"))
}
