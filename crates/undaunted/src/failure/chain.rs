//! Reads a failure out of a Rust error and its sources.

use std::error::Error;
use std::io::{self, ErrorKind};

use super::classified::{Circumstance, Failure};
use super::kind::{Action, Delivery, Kind};

type Cause<'a> = &'a (dyn Error + 'static);

/// Stops a chain that leads back to itself.
const MAX_CAUSES: usize = 32;

/// `ENFILE` and `EMFILE`, or `WSAEMFILE`. No stable [`ErrorKind`] stands for them.
const OUT_OF_DESCRIPTORS: &[i32] = if cfg!(windows) { &[10024] } else { &[23, 24] };

/// What a cause shows.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// The error arose before there was a connection, so nothing was sent.
    Connecting,
    Unresolved,
    Refused,
    BadCertificate,
    TimedOut,
    Broken,
    Garbled,
    OutOfDescriptors,
}

/// How the messages of hyper, hyper-util, rustls, tower and the resolver begin. Their types are
/// private or belong to crates that users need not depend on, so the text is all there is to match.
const MESSAGES: &[(&str, Sign)] = &[
    ("client error (Connect)", Sign::Connecting),
    ("tcp connect error", Sign::Connecting),
    ("dns error", Sign::Unresolved),
    ("failed to lookup address information", Sign::Unresolved),
    ("invalid peer certificate", Sign::BadCertificate),
    ("peer sent no certificates", Sign::BadCertificate),
    ("request timed out", Sign::TimedOut),
    ("connection closed before message completed", Sign::Broken),
    ("client error (Canceled)", Sign::Broken),
    ("client error (ChannelClosed)", Sign::Broken),
    ("error reading a body from connection", Sign::Broken),
    ("error writing a body to connection", Sign::Broken),
    ("connection error", Sign::Broken),
    ("http2 error", Sign::Broken),
    ("invalid HTTP version parsed", Sign::Garbled),
    ("invalid HTTP status-code parsed", Sign::Garbled),
    ("invalid HTTP header parsed", Sign::Garbled),
    ("received unexpected message from connection", Sign::Garbled),
];

impl Failure {
    /// Classifies an error by the causes in its source chain.
    ///
    /// It knows a [`Failure`], I/O errors, tokio's timeout, the errors of hyper and rustls, and with the
    /// `reqwest` feature those of reqwest. Anything else is [`Kind::Other`], which is not retried.
    pub fn from_error(error: &(dyn Error + 'static)) -> Self {
        if let Some(failure) = causes(error).find_map(classified) {
            return failure;
        }
        let signs: Vec<Sign> = causes(error).flat_map(signs).flatten().collect();
        let shows = |sign| signs.contains(&sign);
        let network = |reason| Self::new(Kind::Network).with_reason(reason);
        let not_sent = |reason| network(reason).with_delivery(Delivery::NotSent);
        let unreachable = |reason| not_sent(reason).with_circumstance(Circumstance::Unreachable);

        if shows(Sign::OutOfDescriptors) {
            // Only a connection that was being made is known to have carried nothing.
            let reason = "this process has too many open files";
            if shows(Sign::Connecting) { not_sent(reason) } else { network(reason) }
                .with_circumstance(Circumstance::Local)
        } else if shows(Sign::BadCertificate) {
            not_sent("the TLS certificate was rejected").with_action(Action::Stop)
        } else if shows(Sign::Unresolved) {
            unreachable("the host name did not resolve")
        } else if shows(Sign::Refused) {
            unreachable("the connection was refused")
        } else if shows(Sign::Connecting) && shows(Sign::TimedOut) {
            Self::new(Kind::Timeout).with_reason("connecting timed out").with_delivery(Delivery::NotSent)
        } else if shows(Sign::Connecting) && shows(Sign::Broken) {
            not_sent("the connection broke while it was being made")
        } else if shows(Sign::Connecting) {
            unreachable("no connection could be made")
        } else if shows(Sign::TimedOut) {
            Self::new(Kind::Timeout).with_reason("no answer came in time")
        } else if shows(Sign::Broken) {
            network("the connection broke")
        } else if shows(Sign::Garbled) {
            network("the answer was not valid HTTP")
        } else {
            Self::new(Kind::Other)
        }
    }
}

pub(crate) fn causes(error: Cause<'_>) -> impl Iterator<Item = Cause<'_>> {
    // The `source` of an I/O error skips the error that it wraps.
    std::iter::successors(Some(error), |cause| match cause.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as Cause<'_>),
        None => (*cause).source(),
    })
    .take(MAX_CAUSES)
}

/// The failure that a cause states outright.
fn classified(cause: Cause<'_>) -> Option<Failure> {
    #[cfg(feature = "reqwest")]
    if let Some(status) = cause.downcast_ref::<reqwest::Error>().and_then(reqwest::Error::status) {
        return Failure::from_status(status.as_u16());
    }
    cause.downcast_ref::<Failure>().cloned()
}

fn signs(cause: Cause<'_>) -> [Option<Sign>; 2] {
    let message = cause.to_string();
    [sign_of_type(cause), MESSAGES.iter().find(|(start, _)| message.starts_with(start)).map(|&(_, sign)| sign)]
}

fn sign_of_type(cause: Cause<'_>) -> Option<Sign> {
    #[cfg(feature = "reqwest")]
    if cause.downcast_ref::<reqwest::Error>().is_some_and(reqwest::Error::is_timeout) {
        return Some(Sign::TimedOut);
    }
    if cause.is::<tokio::time::error::Elapsed>() {
        return Some(Sign::TimedOut);
    }
    let error = cause.downcast_ref::<io::Error>()?;
    match error.kind() {
        _ if error.raw_os_error().is_some_and(|code| OUT_OF_DESCRIPTORS.contains(&code)) => {
            Some(Sign::OutOfDescriptors)
        }
        ErrorKind::ConnectionRefused => Some(Sign::Refused),
        ErrorKind::AddrNotAvailable => Some(Sign::Connecting),
        ErrorKind::TimedOut => Some(Sign::TimedOut),
        // A route can vanish under an open connection too, so these prove nothing about delivery.
        ErrorKind::HostUnreachable
        | ErrorKind::NetworkUnreachable
        | ErrorKind::NetworkDown
        | ErrorKind::ConnectionReset
        | ErrorKind::ConnectionAborted
        | ErrorKind::NotConnected
        | ErrorKind::BrokenPipe
        | ErrorKind::UnexpectedEof => Some(Sign::Broken),
        _ => None,
    }
}
