//! A scripted provider, the proxy as a process, and what each API puts on the wire.

mod api;
mod provider;
mod proxy;

pub(crate) use api::{APIS, Api};
pub(crate) use provider::{Act, Provider, Step, closed_port};
pub(crate) use proxy::{Answer, Proxy, Setup, read_until};

/// Fails a test that would otherwise hang. It is far too long to decide any test that passes.
pub(crate) async fn soon<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(std::time::Duration::from_secs(90), work).await.unwrap_or_else(|_| panic!("never: {what}"))
}
