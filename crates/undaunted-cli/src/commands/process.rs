//! What the commands set up in their own process: a runtime, signals and limits.

use miette::IntoDiagnostic;
use tokio::runtime::{Builder, Runtime};

/// A runtime that has only the thread that drives it.
pub(super) fn local_runtime() -> miette::Result<Runtime> {
    Builder::new_current_thread().enable_all().build().into_diagnostic()
}

/// A runtime with threads of its own.
pub(super) fn threaded_runtime(workers: usize) -> miette::Result<Runtime> {
    Builder::new_multi_thread().worker_threads(workers).enable_all().build().into_diagnostic()
}

/// Ctrl-C and SIGTERM, caught from the moment that this is made.
#[cfg(unix)]
pub(super) struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    pub(super) fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    pub(super) async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
pub(super) struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    pub(super) fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub(super) async fn next(&mut self) {
        self.0.recv().await;
    }
}
