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
    /// Each with the attempts that were out when it went, and the refusals that had come back by then.
    pending: VecDeque<(Outcome, Option<u64>)>,
    refusals_heard: u64,
    refusals_taken: u64,
    /// The number of the first that is pending.
    first: u64,
    /// Roughly how long the slower refusals have lately taken.
    refusal_time: Duration,
}

impl Sends {
    /// `first` is the number of the next send.
    pub(super) fn new(first: u64) -> Self {
        Self { pending: VecDeque::new(), refusals_heard: 0, refusals_taken: 0, first, refusal_time: Duration::ZERO }
    }

    /// `in_flight` is how many other attempts are out. It is `None` for a send that was not noted when it went.
    pub(super) fn on_send(&mut self, at: Instant, tokens: f64, in_flight: Option<u32>) {
        let ahead = in_flight.map(|in_flight| u64::from(in_flight) + self.refusals_heard);
        self.pending.push_back((Outcome { at, tokens, refused: false }, ahead));
    }

    /// Returns the length of the run of refusals that this one is in, given the `settled_run` that
    /// ends with the last outcome taken. `None` if it has already been taken as accepted.
    pub(super) fn on_refusal(&mut self, number: u64, took: Duration, settled_run: u32) -> Option<u32> {
        if took < LONGEST_PATIENCE {
            self.refusal_time = took.max(self.refusal_time - self.refusal_time / 8);
        }
        let index = usize::try_from(number.checked_sub(self.first)?).ok()?;
        self.pending.get_mut(index)?.0.refused = true;
        self.refusals_heard += 1;
        let before = self.pending.range(..index).rev().take_while(|(send, _)| send.refused).count();
        let from = self.pending.range(index..).take_while(|(send, _)| send.refused).count();
        Some(((before + from) as u32).saturating_add(if before == index { settled_run } else { 0 }))
    }

    /// The run of refusals that ends with the latest send.
    pub(super) fn latest_run(&self, settled_run: u32) -> u32 {
        let run = self.pending.iter().rev().take_while(|(send, _)| send.refused).count();
        (run as u32).saturating_add(if run == self.pending.len() { settled_run } else { 0 })
    }

    /// The outcome of the earliest pending send, if it is known by now, and how many accepted requests it found running.
    pub(super) fn take(&mut self, now: Instant) -> Option<(Outcome, Option<u32>)> {
        let (patience, is_full) = (self.refusal_time * 3 / 2 + JITTER, self.pending.len() > MOST_PENDING);
        let (outcome, ahead) =
            self.pending.pop_front_if(|(send, _)| send.refused || is_full || send.at + patience <= now)?;
        let running = ahead.map(|ahead| ahead.saturating_sub(self.refusals_taken) as u32);
        (self.first, self.refusals_taken) = (self.first + 1, self.refusals_taken + u64::from(outcome.refused));
        Some((outcome, running))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REFUSAL: Duration = Duration::from_millis(100);

    fn five_at_once(at: Instant) -> Sends {
        let mut sends = Sends::new(10);
        (0..5).for_each(|out| sends.on_send(at, 1.0, Some(out)));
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
        let taken = std::iter::from_fn(|| sends.take(at + 2 * REFUSAL));
        let (refused, running): (Vec<_>, Vec<_>) =
            taken.map(|(send, running)| (send.refused, running.unwrap())).unzip();
        assert_eq!((refused, running), (vec![false, true, false, false, false], vec![0, 1, 1, 2, 3]));
        assert_eq!(sends.on_refusal(12, 3 * REFUSAL, 0), None);
    }
}
