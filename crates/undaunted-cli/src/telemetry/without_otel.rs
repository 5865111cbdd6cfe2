//! Stands in for the exporter in a build without the feature `otel`.

use http::HeaderMap;
use undaunted::Report;
use undaunted::spans::{Destination, Subject};

pub(crate) struct Telemetry;

impl Telemetry {
    pub(crate) fn start() -> Self {
        if super::settings::is_export_wanted() {
            tracing::warn!("traces are not exported: this build lacks the feature `otel`");
        }
        Self
    }
}

/// As the real one has, for the commands that drop it to flush.
impl Drop for Telemetry {
    fn drop(&mut self) {}
}

#[derive(Debug)]
pub(crate) enum CallTrace {}

impl CallTrace {
    pub(crate) fn begin(_carrier: impl Fn(&str) -> Option<String>) -> Option<Box<Self>> {
        None
    }

    pub(crate) fn traceparent(&self, _attempt: u32) -> String {
        match *self {}
    }

    pub(crate) fn inject(&self, _attempt: u32, _headers: &mut HeaderMap) {}

    pub(crate) fn finish<'a>(&self, _: &Subject<'_>, _: &Report, _: impl Fn(usize) -> Destination<'a>) {}
}
