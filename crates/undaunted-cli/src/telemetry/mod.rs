//! Exports each call as OpenTelemetry spans, over OTLP, when the standard variables ask for that.
//!
//! A call only chooses its ids while it runs. Its spans are made from its report when it ends, and are queued for
//! another thread, which drops what it cannot send. So no call ever waits for a collector.
//!
//! The spans' names and attributes are in [`undaunted::spans`].

#[cfg(feature = "otel")]
mod collector;
#[cfg(feature = "otel")]
mod exporter;
mod settings;
#[cfg(feature = "otel")]
mod trace;
#[cfg(not(feature = "otel"))]
mod without_otel;

#[cfg(not(feature = "otel"))]
pub(crate) use without_otel::{CallTrace, Telemetry};
#[cfg(feature = "otel")]
pub(crate) use {exporter::Telemetry, trace::CallTrace};
