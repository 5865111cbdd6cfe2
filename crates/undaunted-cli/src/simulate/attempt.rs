//! One request on its way: what its client will hear of it, and when.

use std::time::Duration;

use undaunted::RateLimits;

use super::client::Event;
use super::provider::Fate;

/// How long an error takes to come back.
const REFUSAL: Duration = Duration::from_millis(50);
/// The share of a stream's length that passes before its head and first content.
const BEFORE_CONTENT: f64 = 0.25;
/// The longest gap in a stream's content. Shorter ones would change nothing but the simulator's speed.
const CONTENT_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Attempt {
    pub(super) number: u32,
    pub(super) target: usize,
    pub(super) sent: Duration,
    pub(super) fate: Fate,
    /// They come just before whatever else comes first.
    headers: Option<RateLimits>,
    /// When a stream next gives content.
    content: Option<Duration>,
    end: Option<Duration>,
}

impl Attempt {
    pub(super) fn new(number: u32, target: usize, sent: Duration, fate: Fate, stream: bool) -> Self {
        let (content, end) = match fate {
            Fate::Answer(took) => (stream.then(|| sent + took.mul_f64(BEFORE_CONTENT)), Some(sent + took)),
            Fate::Refusal(_) => (None, Some(sent + REFUSAL)),
            Fate::Hang => (None, None),
        };
        Self { number, target, sent, fate, headers: None, content, end }
    }

    pub(super) fn with_headers(self, headers: Option<RateLimits>) -> Self {
        Self { headers, ..self }
    }

    /// When its next event is due; `None` if it hangs.
    pub(super) fn due(&self) -> Option<Duration> {
        self.end.map(|end| self.content.map_or(end, |content| content.min(end)))
    }

    /// Its next event, which is due now.
    pub(super) fn next_event(&mut self) -> Event {
        if let Some(headers) = self.headers.take() {
            return Event::Headers(headers);
        }
        match (&self.fate, self.content) {
            (Fate::Refusal(failure), _) => Event::Refusal(failure.clone()),
            (_, Some(content)) if Some(content) < self.end => {
                self.content = Some(content + CONTENT_EVERY);
                Event::Content
            }
            _ => Event::Answer,
        }
    }
}
