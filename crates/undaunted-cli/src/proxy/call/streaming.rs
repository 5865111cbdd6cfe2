//! An attempt that streams: its timers, and the loop that feeds the relay.

use std::pin::{Pin, pin};
use std::time::{Duration, SystemTime};

use http::header::CONTENT_LENGTH;
use http::response::Parts;
use tokio::time::Instant;
use undaunted::failure::Circumstance;
use undaunted::{Failure, Kind, Policy, dialect};

use super::{Call, Ended, Words};
use crate::http_client::Body;
use crate::proxy::outlet::{FOREVER, Interruption, Outlet, from_now};
use crate::proxy::reply::Reply;
use crate::proxy::request::Inbound;
use crate::proxy::stream::{Break, Relay};

/// How long a target may keep quiet after its answer is whole, when at most the usage is still to come.
const AFTERWORD: Duration = Duration::from_secs(10);

/// How long an attempt may go without hearing from its target.
pub(super) struct Silence {
    expires: Instant,
    /// Only content moves it, never keep-alives.
    content_due: Instant,
    idle: Duration,
    /// Our keep-alives would defeat a client's own read timeout, so we keep it for the client.
    patience: Option<Duration>,
    bytes_due: Instant,
}

impl Silence {
    pub(super) fn new(expires: Instant, policy: &Policy, inbound: &Inbound) -> Self {
        let mut silence = Self { expires, content_due: expires, idle: FOREVER, patience: None, bytes_due: expires };
        if inbound.meaning.is_stream {
            let first_token = policy.first_token_timeout().unwrap_or(FOREVER);
            silence.content_due = from_now(first_token);
            silence.idle = policy.idle_timeout().unwrap_or(FOREVER);
            // Where the two agree, as their defaults do, the policy's timer is the one that can retry.
            silence.patience = inbound.patience().filter(|_| inbound.read_timeout() < Some(first_token));
            silence.note_bytes();
        }
        silence
    }

    pub(super) fn note_bytes(&mut self) {
        if let Some(patience) = self.patience {
            self.bytes_due = from_now(patience);
        }
    }

    pub(super) async fn bear<T>(
        &self,
        outlet: &mut Outlet,
        work: Pin<&mut impl Future<Output = T>>,
    ) -> Result<T, Interruption> {
        let own = self.expires.min(self.content_due);
        match outlet.attend(work, own.min(self.bytes_due)).await {
            Err(Interruption::Timeout) if self.bytes_due < own => Err(Interruption::Impatience),
            ended => ended,
        }
    }
}

impl Call {
    pub(super) async fn relay(&mut self, head: Parts, body: Body, silence: Silence) -> Result<Ended, Interruption> {
        let Parts { status, mut headers, .. } = head;
        headers.remove(CONTENT_LENGTH);
        self.outlet.offer(status, headers.clone());
        let mut relay = Relay::new(self.route.config.hold, self.shared.bytes.share());
        let ended = self.pump(&mut relay, body, silence).await;
        relay.usage().into_iter().for_each(|usage| self.recovery.handle_usage(usage));
        Ok(match ended? {
            Ok(Some(failure)) if failure.is(Circumstance::BadSample) => {
                let reply = Reply { status, headers, body: relay.into_held() };
                Ended { failure: Some(failure), words: Some(Words::Reply(reply)) }
            }
            Ok(failure) => Ended { failure, words: None },
            Err(Break::Failed(failure, None)) => failure.into(),
            Err(Break::Failed(failure, Some(data))) => {
                // Read with the headers, an error may yield a hint that its event lacks.
                let with_headers = dialect::classify(status.as_u16(), &headers, data.as_bytes(), SystemTime::now());
                let hint = with_headers.and_then(|failure| failure.wait_hint).or(failure.wait_hint);
                Ended { failure: Some(failure.with_wait_hint(hint)), words: Some(Words::ErrorEvent(headers, data)) }
            }
            Err(Break::TooLarge(excess)) => {
                Failure::new(Kind::Other).with_reason(format!("the stream is {}", excess.describe())).into()
            }
        })
    }

    /// Moves the stream through the relay to the client, until it ends.
    async fn pump(
        &mut self,
        relay: &mut Relay,
        mut body: Body,
        mut silence: Silence,
    ) -> Result<Result<Option<Failure>, Break>, Interruption> {
        loop {
            let ended = match silence.bear(&mut self.outlet, pin!(body.next_chunk())).await {
                Ok(Ok(Some(chunk))) => relay.feed(&chunk).err().map(Err),
                Ok(Ok(None)) => Some(relay.end()),
                // Whatever happens after the answer is whole cannot spoil it.
                _ if relay.is_answered() => Some(relay.end()),
                Ok(Err(error)) => Some(Err(Break::Failed(error.failure(), None))),
                Err(interruption) => return Err(interruption),
            };
            if let (Some(opening), Some(pulse)) = (relay.take_opening(), &mut self.outlet.pulse) {
                pulse.set_opening(Some(opening));
            }
            let has_progressed = relay.take_progress();
            if has_progressed {
                self.recovery.handle_content();
            }
            let was_sending_since = Instant::now();
            if let Some(released) = relay.take_released() {
                self.commit();
                match self.outlet.send(released, silence.expires).await {
                    // SDKs hang up as soon as they have the closing event.
                    Err(Interruption::ClientLeft) if relay.is_answered() => {}
                    sent => sent?,
                }
            }
            if let Some(ended) = ended {
                return Ok(ended);
            }
            silence.note_bytes();
            silence.content_due = match has_progressed {
                true if relay.is_answered() => from_now(silence.idle.min(AFTERWORD)),
                true => from_now(silence.idle),
                // A slow reader's time is not the target's silence.
                false => silence.content_due + was_sending_since.elapsed(),
            };
        }
    }
}
