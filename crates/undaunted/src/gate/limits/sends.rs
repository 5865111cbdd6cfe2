//! Puts the outcomes of sends back in the order in which they were sent.
//!
//! A refusal takes milliseconds and an answer may take minutes, so the order in which attempts end
//! misleads. A send is taken as accepted once it has outlived the time that a refusal takes.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const MOST_PENDING: usize = 4096;
/// A failure that takes longer than this is not the target turning a request away.
const LONGEST_PATIENCE: Duration = Duration::from_secs(10);
/// Allows for a busy machine, where a refusal that usually takes a millisecond may take many.
const JITTER: Duration = Duration::from_millis(20);

/// One attempt, as it was let through.
#[derive(Debug, Clone, Copy)]
pub(in crate::gate) struct Sent {
    /// The gate's sends are numbered one after another.
    pub(in crate::gate) number: u64,
    pub(in crate::gate) at: Instant,
    /// The caller's estimate of its tokens; 0 if it has none.
    pub(in crate::gate) estimate: u64,
    /// All the tokens sent since refusals began, this attempt's included.
    pub(in crate::gate) tokens_so_far: u64,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Outcome {
    pub(super) at: Instant,
    pub(super) tokens: f64,
    pub(super) refused: bool,
}

#[derive(Debug)]
pub(super) struct Sends {
    pending: VecDeque<Outcome>,
    /// The number of the first that is pending.
    first: u64,
    /// Roughly how long the slower refusals have lately taken.
    refusal_time: Duration,
}

impl Sends {
    /// `first` is the number of the next send.
    pub(super) fn new(first: u64) -> Self {
        Self { pending: VecDeque::new(), first, refusal_time: Duration::ZERO }
    }

    pub(super) fn on_send(&mut self, at: Instant, tokens: f64) {
        self.pending.push_back(Outcome { at, tokens, refused: false });
    }

    /// Returns the length of the run of refusals that this one is in, given the `settled_run` that
    /// ends with the last outcome taken. `None` if it has already been taken as accepted.
    pub(super) fn on_refusal(&mut self, number: u64, took: Duration, settled_run: u32) -> Option<u32> {
        if took < LONGEST_PATIENCE {
            self.refusal_time = took.max(self.refusal_time - self.refusal_time / 8);
        }
        let index = usize::try_from(number.checked_sub(self.first)?).ok()?;
        self.pending.get_mut(index)?.refused = true;
        let before = self.pending.range(..index).rev().take_while(|send| send.refused).count();
        let from = self.pending.range(index..).take_while(|send| send.refused).count();
        Some(((before + from) as u32).saturating_add(if before == index { settled_run } else { 0 }))
    }

    /// The run of refusals that ends with the latest send.
    pub(super) fn latest_run(&self, settled_run: u32) -> u32 {
        let run = self.pending.iter().rev().take_while(|send| send.refused).count();
        (run as u32).saturating_add(if run == self.pending.len() { settled_run } else { 0 })
    }

    /// The outcome of the earliest pending send, if it is known by now.
    pub(super) fn take(&mut self, now: Instant) -> Option<Outcome> {
        let (patience, is_full) = (self.refusal_time * 3 / 2 + JITTER, self.pending.len() > MOST_PENDING);
        let outcome = self.pending.pop_front_if(|send| send.refused || is_full || send.at + patience <= now)?;
        self.first += 1;
        Some(outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REFUSAL: Duration = Duration::from_millis(100);

    fn five_at_once(at: Instant) -> Sends {
        let mut sends = Sends::new(10);
        (0..5).for_each(|_| sends.on_send(at, 1.0));
        sends
    }

    #[test]
    fn refusals_that_come_out_of_order_make_one_run() {
        let mut sends = five_at_once(Instant::now());
        let runs = [13, 11, 12, 10].map(|number| sends.on_refusal(number, REFUSAL, 7));
        assert_eq!(runs, [1, 1, 3, 4 + 7].map(Some));
    }

    #[test]
    fn a_send_is_accepted_once_it_outlives_a_refusal() {
        let at = Instant::now();
        let mut sends = five_at_once(at);
        sends.on_refusal(11, REFUSAL, 0);
        assert!(sends.take(at + REFUSAL).is_none());
        let refused: Vec<_> = std::iter::from_fn(|| sends.take(at + 2 * REFUSAL)).map(|send| send.refused).collect();
        assert_eq!(refused, [false, true, false, false, false]);
        assert_eq!(sends.on_refusal(12, 3 * REFUSAL, 0), None);
    }
}
