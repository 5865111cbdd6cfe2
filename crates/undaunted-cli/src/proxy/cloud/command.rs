//! A command that prints a credential, run no more often than is needed.

use std::process::Stdio;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use undaunted::{Delivery, Failure, Kind};

/// Such commands keep their own cache, and may print a token that has only a few minutes left.
const FRESH_FOR: Duration = Duration::from_mins(3);
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct CredentialCommand {
    words: Vec<String>,
    /// Held while the command runs, so that a crowd of calls starts it once.
    latest: Mutex<Option<(Instant, String)>>,
}

impl CredentialCommand {
    pub(super) fn new(words: Vec<String>) -> Self {
        Self { words, latest: Mutex::new(None) }
    }

    pub(super) async fn output(&self) -> Result<String, Failure> {
        let mut latest = self.latest.lock().await;
        if let Some((_, output)) = latest.as_ref().filter(|(at, _)| at.elapsed() < FRESH_FOR) {
            return Ok(output.clone());
        }
        Ok(latest.insert((Instant::now(), self.run().await?)).1.clone())
    }

    /// The target has refused what it printed.
    pub(super) fn forget(&self) {
        if let Ok(mut latest) = self.latest.try_lock() {
            *latest = None;
        }
    }

    /// What the command says is never shown, since any of it may be secret.
    pub(super) fn failure(&self, what: &str) -> Failure {
        no_credential(format!("the credential command `{}` {what}", self.words[0]))
    }

    async fn run(&self) -> Result<String, Failure> {
        let mut command = tokio::process::Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdin(Stdio::null()).kill_on_drop(true);
        match timeout(PATIENCE, command.output()).await {
            Err(_) => Err(self.failure(&format!("took more than {} s", PATIENCE.as_secs()))),
            Ok(Err(error)) => Err(self.failure(&format!("cannot be run: {error}"))),
            Ok(Ok(output)) if !output.status.success() => Err(self.failure(&format!("failed with {}", output.status))),
            Ok(Ok(output)) => match String::from_utf8_lossy(&output.stdout).trim() {
                "" => Err(self.failure("printed nothing")),
                printed => Ok(printed.to_owned()),
            },
        }
    }
}

pub(super) fn no_credential(reason: String) -> Failure {
    Failure::new(Kind::Auth).with_delivery(Delivery::NotSent).with_reason(reason)
}
