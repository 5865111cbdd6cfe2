//! The process's one exporter, from the environment to the last flush.

use std::sync::OnceLock;
use std::time::Duration;

use opentelemetry::{InstrumentationScope, Key, KeyValue};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, Config, ShouldSample, SpanProcessor};

use super::collector::Collector;
use super::settings::{exporter_setting, is_export_wanted, variable};

/// A busy proxy fills the SDK's usual queue of 2,048 spans during one round trip to a distant collector.
const QUEUED_SPANS: usize = 16_384;
/// How long a dead collector may hold up the exit.
const LAST_FLUSH: Duration = Duration::from_secs(1);

static EXPORTER: OnceLock<Exporter> = OnceLock::new();

pub(super) struct Exporter {
    pub(super) queue: BatchSpanProcessor,
    pub(super) sampler: Box<dyn ShouldSample>,
    pub(super) scope: InstrumentationScope,
}

/// Keeps export going. Dropping it sends what is still queued.
#[must_use]
pub(crate) struct Telemetry(());

impl Telemetry {
    /// A setting that cannot be used is only a warning, since the variables may be meant for another program.
    pub(crate) fn start() -> Self {
        match is_export_wanted().then(Exporter::from_env) {
            Some(Ok(exporter)) => drop(EXPORTER.set(exporter)),
            Some(Err(cause)) => tracing::warn!("traces are not exported: {cause}"),
            None => {}
        }
        Self(())
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(exporter) = Exporter::get() {
            // The collector has logged any failure.
            let _ = exporter.queue.shutdown_with_timeout(LAST_FLUSH);
        }
    }
}

impl Exporter {
    pub(super) fn get() -> Option<&'static Self> {
        EXPORTER.get()
    }

    fn from_env() -> Result<Self, String> {
        let protocol = match exporter_setting("PROTOCOL").as_deref() {
            None | Some("http/protobuf") => Protocol::HttpBinary,
            Some("http/json") => Protocol::HttpJson,
            Some(_) => return Err("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or http/json".into()),
        };
        // The SDK's own error would quote the URL, which may hold a key.
        let is_usable =
            |url: &str| url.parse::<http::Uri>().is_ok_and(|it| matches!(it.scheme_str(), Some("http" | "https")));
        if exporter_setting("ENDPOINT").is_some_and(|endpoint| !is_usable(&endpoint)) {
            return Err("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL that begins with http:// or https://".into());
        }
        let collector = Collector::new().map_err(|error| error.to_string())?;
        let sender = SpanExporter::builder().with_http().with_protocol(protocol).with_http_client(collector).build();
        let batches = match variable("OTEL_BSP_MAX_QUEUE_SIZE") {
            Some(_) => BatchConfigBuilder::default(),
            None => BatchConfigBuilder::default().with_max_queue_size(QUEUED_SPANS),
        };
        let mut queue = BatchSpanProcessor::new(sender.map_err(|error| error.to_string())?, batches.build());
        let Config { sampler, resource, .. } = Config::default();
        queue.set_resource(&named(&resource));
        let scope = InstrumentationScope::builder("undaunted").with_version(env!("CARGO_PKG_VERSION")).build();
        Ok(Self { queue, sampler, scope })
    }
}

/// The resource that the environment describes, called `undaunted` unless it has a name.
fn named(resource: &Resource) -> Resource {
    let name = resource.get(&Key::from_static_str("service.name"));
    let attributes = resource.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    let copy = Resource::builder_empty().with_attributes(attributes);
    match name.filter(|name| !name.as_str().starts_with("unknown_service")) {
        Some(_) => copy.build(),
        None => copy.with_service_name("undaunted").build(),
    }
}
