//! The reqwest middleware.

use http::Extensions;
use reqwest::{Request, Response, ResponseBuilderExt, Url};
use reqwest_middleware::{Middleware, Next};

use super::body::BoxError;
use super::recover::{Redirected, recover};
use super::resilience::Resilience;
use crate::failure::{Delivery, Failure};
use crate::recovery::Effect;
use crate::{Error, Settings};

impl Resilience {
    /// Declares that the reqwest client was built with `redirect::Policy::none()`.
    ///
    /// A client that follows redirects can fail to connect after a write has been carried out and
    /// redirected, and its error looks the same. So until you declare this, a write that fails to
    /// connect is not retried.
    #[must_use]
    pub fn without_redirects(self) -> Self {
        Self { may_redirect: false, ..self }
    }
}

/// The error is reqwest's own where that tells the whole story. For a timeout, an open gate or a
/// write that may have happened, it is a middleware error that downcasts to `undaunted::Error<BoxError>`.
#[async_trait::async_trait]
impl Middleware for Resilience {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        let policy = match request.body().is_none_or(|body| body.as_bytes().is_some()) {
            true => self.policy.clone(),
            // A streamed body can be read only once.
            false => {
                self.policy.with(&Settings::new().max_retries(0)).map_err(reqwest_middleware::Error::middleware)?
            }
        };
        let origin = request.url().origin().ascii_serialization();
        let plan = self.plan(policy, request.method(), &origin, extensions.get().copied());
        let hides_delivery = self.may_redirect && plan.effect() != Effect::Safe;
        let reading = self.reading(&plan, request.method(), request.url().path());
        let mut original = Some(request);
        let response = recover(plan, reading, |_| {
            let request = original.as_ref().and_then(Request::try_clone).or_else(|| original.take());
            let (next, mut extensions) = (next.clone(), extensions.clone());
            async move {
                let request = request.ok_or("the request's body is a stream, and has been read")?;
                let sent_to = request.url().clone();
                match next.run(request, &mut extensions).await {
                    Ok(response) => Ok(to_http(response, &sent_to)),
                    Err(reqwest_middleware::Error::Reqwest(error)) if hides_delivery => Err(Unproven::boxed(error)),
                    Err(reqwest_middleware::Error::Reqwest(error)) => Err(error.into()),
                    Err(reqwest_middleware::Error::Middleware(error)) => Err(error.into()),
                }
            }
        });
        Ok(response.await.map_err(to_reqwest)?.map(reqwest::Body::wrap).into())
    }
}

fn to_http(response: Response, sent_to: &Url) -> http::Response<reqwest::Body> {
    let url = response.url().clone();
    let mut response = http::Response::from(response);
    if (url.origin(), url.path(), url.query()) != (sent_to.origin(), sent_to.path(), sent_to.query()) {
        response.extensions_mut().insert(Redirected);
    }
    // reqwest takes a response's URL from an extension that only its builder can make.
    if let Some(extensions) = http::Response::builder().url(url).extensions_mut() {
        response.extensions_mut().extend(std::mem::take(extensions));
    }
    response
}

fn to_reqwest(error: Error<BoxError>) -> reqwest_middleware::Error {
    if error.is_unknown() || !error.cause().is_some_and(|cause| cause.is::<reqwest::Error>()) {
        return reqwest_middleware::Error::middleware(error);
    }
    let cause = error.into_cause().ok().and_then(|cause| cause.downcast::<reqwest::Error>().ok());
    (*cause.expect("the cause was just seen to be reqwest's")).into()
}

/// An error that may have come after a redirect, and so does not show that nothing was sent.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
struct Unproven {
    error: reqwest::Error,
    #[source]
    failure: Failure,
}

impl Unproven {
    fn boxed(error: reqwest::Error) -> BoxError {
        let failure = Failure::from_error(&error);
        if failure.delivery == Delivery::Unknown || error.is_builder() {
            return error.into();
        }
        Box::new(Self { error, failure: failure.with_delivery(Delivery::Unknown) })
    }
}
