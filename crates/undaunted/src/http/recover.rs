//! An HTTP client as a transport.

use std::future::Future;
use std::pin::Pin;
use std::time::SystemTime;

use bytes::Bytes;
use http::Response;

use super::body::{BoxError, ReadAhead};
use crate::dialect::{Api, Generation, Rules, classify_http, rate_limits};
use crate::driver::clock::{Clock, Tokio};
use crate::driver::{Driver, Ended, Signals, Transport};
use crate::executor::{Error, error_of};
use crate::failure::{Delivery, Failure};
use crate::recovery::{Attempt, Plan, Recovery, Signal};

/// Marks a response that came from further on than the request was sent. Its status says nothing of
/// what the first receiver did.
#[derive(Clone, Copy)]
pub(super) struct Redirected;

type Exchanged<B> = Result<Response<ReadAhead<B>>, BoxError>;

/// How to read the responses to one request.
pub(super) struct Reading {
    pub(super) rules: Rules,
    /// The API in whose shape a 200 must be, if the request asks a model for an answer.
    pub(super) api: Option<Api>,
}

struct Client<S> {
    send: S,
    reading: Reading,
}

impl<S, F, B> Transport for Client<S>
where
    S: FnMut(Attempt, Signals) -> F,
    F: Future<Output = Exchanged<B>>,
{
    type Output = Exchanged<B>;
    type Exchange = Pin<Box<F>>;

    fn send(&mut self, attempt: Attempt, signals: Signals) -> Pin<Box<F>> {
        Box::pin((self.send)(attempt, signals))
    }

    fn read(&mut self, exchanged: Exchanged<B>) -> Ended<Exchanged<B>> {
        let response = match &exchanged {
            Ok(response) => response,
            Err(error) => return Ended::failure(Failure::from_error(&**error), Some(exchanged)),
        };
        let (status, headers, now) = (response.status().as_u16(), response.headers(), SystemTime::now());
        let body = response.body();
        let is_readable = body.is_whole() && !headers.contains_key(http::header::CONTENT_ENCODING);
        let (failure, usage) = match self.reading.api.filter(|_| is_readable) {
            Some(api) => {
                let reading = Generation::default().with_api(api).read(status, headers, body.start(), now);
                (reading.failure, reading.usage)
            }
            None => (classify_http(status, headers, body.start(), now), None),
        };
        let mut failure = failure.map(|failure| self.reading.rules.apply(failure, headers, body.start()));
        if let Some(failure) = failure.as_mut().filter(|_| response.extensions().get::<Redirected>().is_some()) {
            failure.delivery = Delivery::Unknown;
        }
        // Handed over as a response, a failure under a 2xx would pass for a success.
        let exchanged = match failure.as_ref().filter(|failure| status < 300 && !failure.is_remark()) {
            Some(failure) => Err(failure.clone().into()),
            None => exchanged,
        };
        Ended::new(failure, Some(exchanged)).with_usage(usage)
    }
}

pub(super) async fn recover<B, F>(
    plan: Plan,
    reading: Reading,
    mut send: impl FnMut(Attempt) -> F,
) -> Result<Response<ReadAhead<B>>, Error<BoxError>>
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>>,
    F: Future<Output = Result<Response<B>, BoxError>>,
{
    let send = move |attempt, signals: Signals| {
        let sent = send(attempt);
        async move {
            let response = sent.await?;
            rate_limits(response.headers(), SystemTime::now())
                .into_iter()
                .for_each(|it| signals.send(Signal::Limits(it)));
            ReadAhead::read(response).await
        }
    };
    let mut driver = Driver::new(Recovery::new(plan.into(), Tokio.now()), Client { send, reading });
    driver.run().await;
    let (outputs, call) = driver.outputs_mut();
    let Some(Ok(mut response)) = outputs.take_if(call.recovery(), Result::is_ok) else {
        return Err(error_of(&mut driver));
    };
    response.extensions_mut().insert(driver.report());
    Ok(response)
}
