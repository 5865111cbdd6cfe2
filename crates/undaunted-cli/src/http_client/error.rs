//! What went wrong on the wire, and whether the request can have left.

use std::error::Error;
use std::fmt;

use hyper_util::client::legacy;
use undaunted::failure::Circumstance;
use undaunted::{Delivery, Failure, Kind};

pub(super) type Cause = Box<dyn Error + Send + Sync>;

/// A request that got no whole response. Its text holds no URL, header or body.
#[derive(Debug, Clone)]
pub(crate) struct HttpError(Failure);

impl HttpError {
    /// The failure to give to the state machine.
    pub(crate) fn failure(&self) -> Failure {
        self.0.clone()
    }

    /// A connection that broke after the request had left.
    pub(crate) fn broken(reason: &'static str) -> Self {
        Self(Failure::new(Kind::Network).with_reason(reason))
    }

    fn new(failure: Failure, what: &str, cause: &(dyn Error + 'static)) -> Self {
        let root = causes(cause).last().unwrap_or(cause);
        Self(failure.with_reason(format!("{what}: {root}")))
    }

    /// Any error before a connection is ready for the request.
    pub(super) fn connecting(cause: Cause, proxied: bool) -> Self {
        let failure = match Failure::from_error(&*cause) {
            // Such as a tunnel that the proxy refuses, or TLS spoken to a plain port: as likely a typo as DNS is.
            unrecognised if unrecognised.kind == Kind::Other => {
                Failure::new(Kind::Network).with_circumstance(Circumstance::Unreachable)
            }
            recognised => recognised,
        };
        let failure = failure.with_delivery(Delivery::NotSent);
        Self::new(failure, if proxied { "cannot connect through the proxy" } else { "cannot connect" }, &*cause)
    }

    pub(super) fn connect_timeout(limit: std::time::Duration) -> Self {
        let reason = format!("no connection within {}", humantime::format_duration(limit));
        Self(Failure::new(Kind::Timeout).with_delivery(Delivery::NotSent).with_reason(reason))
    }

    pub(super) fn out_of_descriptors() -> Self {
        let failure =
            Failure::new(Kind::Network).with_delivery(Delivery::NotSent).with_circumstance(Circumstance::Local);
        Self(failure.with_reason("cannot connect: too many open files of our own; raise `ulimit -n`"))
    }

    pub(super) fn unsupported_proxy(scheme: &str) -> Self {
        let reason = format!("the proxy variables name a {scheme} proxy, and only http and https ones are supported");
        Self(Failure::new(Kind::Other).with_delivery(Delivery::NotSent).with_reason(reason))
    }

    pub(super) fn cut_short(cause: hyper::Error) -> Self {
        Self::new(Failure::new(Kind::Network), "the response was cut short", &cause)
    }
}

impl From<legacy::Error> for HttpError {
    fn from(error: legacy::Error) -> Self {
        let classified = causes(&error).find_map(|cause| cause.downcast_ref::<Self>()).cloned();
        match classified {
            Some(classified) => classified,
            None if error.is_connect() => Self::connecting(error.into(), false),
            None => Self::new(Failure::new(Kind::Network), "no response", &error),
        }
    }
}

impl From<Failure> for HttpError {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl From<HttpError> for Failure {
    fn from(error: HttpError) -> Self {
        error.0
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.reason)
    }
}

impl Error for HttpError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}
