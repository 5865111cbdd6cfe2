//! Reads a failure out of a Rust error and its sources.

use std::error::Error;
use std::io;

use super::{Circumstance, Delivery, Failure, Kind};

impl Failure {
    /// Classifies an error by the first cause in its source chain that is recognised.
    pub fn from_error(error: &(dyn Error + 'static)) -> Self {
        std::iter::successors(Some(error), |error| (*error).source())
            .find_map(|error| error.downcast_ref::<Self>().cloned().or_else(|| from_io(error.downcast_ref()?)))
            .unwrap_or(Self::new(Kind::Other))
    }
}

fn from_io(error: &io::Error) -> Option<Failure> {
    match error.kind() {
        io::ErrorKind::ConnectionRefused => Some(
            Failure::new(Kind::Network).with_delivery(Delivery::NotSent).with_circumstance(Circumstance::Unreachable),
        ),
        io::ErrorKind::ConnectionReset => Some(Failure::new(Kind::Network)),
        io::ErrorKind::TimedOut => Some(Failure::new(Kind::Timeout)),
        _ => None,
    }
}
