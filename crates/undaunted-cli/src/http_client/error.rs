//! What went wrong on the wire, and whether the request can have left.

use std::error::Error;
use std::{fmt, io};

use hyper_util::client::legacy;
use undaunted::failure::Circumstance;
use undaunted::{Action, Delivery, Failure, Kind};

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
        let not_sent = Failure::new(Kind::Network).with_delivery(Delivery::NotSent);
        let is_dropped =
            |error: &io::Error| matches!(error.kind(), io::ErrorKind::ConnectionReset | io::ErrorKind::UnexpectedEof);
        let failure = match find::<rustls::Error>(&*cause) {
            Some(rustls::Error::InvalidCertificate(_) | rustls::Error::General(_)) => {
                not_sent.with_action(Action::Stop)
            }
            // Something was listening, so the address is no typo.
            None if find(&*cause).is_some_and(is_dropped) => not_sent,
            _ => not_sent.with_circumstance(Circumstance::Unreachable),
        };
        Self::new(failure, if proxied { "cannot connect through the proxy" } else { "cannot connect" }, &*cause)
    }

    pub(super) fn connect_timeout(limit: std::time::Duration) -> Self {
        let reason = format!("no connection within {}", humantime::format_duration(limit));
        Self(Failure::new(Kind::Timeout).with_delivery(Delivery::NotSent).with_reason(reason))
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
        match find::<Self>(&error) {
            Some(classified) => classified.clone(),
            None if error.is_connect() => Self::connecting(error.into(), false),
            None => Self::new(Failure::new(Kind::Network), "no response", &error),
        }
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

/// The chain of causes, including those inside an `io::Error`, which its `source` skips.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => (*error).source(),
    })
}

/// The innermost cause of type `E`.
fn find<'a, E: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a E> {
    causes(error).filter_map(|error| error.downcast_ref()).last()
}
