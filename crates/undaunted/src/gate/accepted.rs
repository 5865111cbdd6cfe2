//! The rate at which a target has accepted requests, in each of the last few rounds.
//!
//! A send is taken as accepted until it is refused, since a slow call is accepted long before it ends.

use std::time::{Duration, Instant};

const ROUNDS: usize = 8;
const SHORTEST_ROUND: Duration = Duration::from_secs(1);
/// With fewer sends than this a rate is mostly noise, so a round waits for them, up to `LONGEST_ROUND`.
const ENOUGH_SENDS: u32 = 20;
const LONGEST_ROUND: Duration = Duration::from_secs(4);

#[derive(Debug, Default)]
pub(super) struct Accepted {
    /// Newest first.
    past: [Round; ROUNDS],
    current: Round,
    began: Option<Instant>,
    /// The round cannot end before this, which spares most sends any arithmetic.
    shortest_end: Option<Instant>,
}

#[derive(Debug, Default, Clone, Copy)]
struct Round {
    sent: u32,
    refused: u32,
    length: Duration,
}

impl Round {
    fn rate(&self) -> f64 {
        f64::from(self.sent.saturating_sub(self.refused)) / self.length.max(SHORTEST_ROUND).as_secs_f64()
    }
}

impl Accepted {
    #[inline]
    pub(super) fn on_send(&mut self, now: Instant) {
        self.began.get_or_insert(now);
        self.current.sent = self.current.sent.saturating_add(1);
    }

    pub(super) fn on_refusal(&mut self, sent: Instant) {
        let round = if self.is_current(sent) { &mut self.current } else { &mut self.past[0] };
        round.refused = round.refused.saturating_add(1);
    }

    /// Whether what was sent at that time belongs to the round under way.
    pub(super) fn is_current(&self, sent: Instant) -> bool {
        self.began.is_some_and(|began| began <= sent)
    }

    #[inline]
    pub(super) fn end_round_if_due(&mut self, now: Instant) {
        if self.shortest_end.is_some_and(|end| now < end) {
            return;
        }
        let length = if self.current.sent >= ENOUGH_SENDS { SHORTEST_ROUND } else { LONGEST_ROUND };
        if self.began.is_some_and(|began| began + length <= now) {
            self.end_round(now);
        }
    }

    /// A pause begins, and with it a round.
    pub(super) fn on_pause(&mut self, now: Instant) {
        // Pauses with nothing accepted between them tell of an outage, not of a rate, so they share one place.
        if self.past[0].rate() == 0.0 {
            self.past.rotate_left(1);
        }
        self.end_round(now);
    }

    #[cold]
    fn end_round(&mut self, now: Instant) {
        let length = self.began.replace(now).map_or(Duration::ZERO, |began| now.saturating_duration_since(began));
        self.shortest_end = Some(now + SHORTEST_ROUND);
        self.past.rotate_right(1);
        self.past[0] = Round { length, ..std::mem::take(&mut self.current) };
    }

    /// The best rate of any round, and how far the worst fell short of it, from 0 to 1.
    pub(super) fn best_and_spread(&self, now: Instant) -> (f64, f64) {
        let length = self.began.map_or(Duration::ZERO, |began| now.saturating_duration_since(began));
        let first = if self.past[0].sent == 0 { Round { length, ..self.current }.rate() } else { 0.0 };
        let rates = self.past.map(|round| round.rate());
        let best = rates.into_iter().fold(first, f64::max);
        let worst = rates.into_iter().fold(best, f64::min);
        (best, if best > 0.0 { 1.0 - worst / best } else { 1.0 })
    }
}
