//! Finds a limit on how many requests run at once, which no pace would suit, and keeps to it.
//!
//! It is easy to recognise: a request that finds that many running is refused, and one that finds fewer is accepted.

/// How often a freed place must have ended the refusals before the limit is believed.
const TELLING: u32 = 5;
/// The acceptances after which it tries one more at once. That doubles each time that the limit holds.
const FIRST_PATIENCE: u32 = 4;
const MOST_PATIENCE: u32 = 64;

#[derive(Debug, Default)]
pub(super) struct Slots(Option<Found>);

#[derive(Debug)]
struct Found {
    slots: u32,
    confirmations: u32,
    was_refused: bool,
    /// Acceptances since the latest refusal.
    accepted: u32,
    patience: u32,
}

impl Slots {
    /// A send found so many accepted requests `running`. Outcomes come in the order sent.
    pub(super) fn observe(&mut self, running: u32, refused: bool) {
        match &mut self.0 {
            Some(found) if refused && running >= found.slots => {
                if found.accepted >= found.patience {
                    found.patience = (2 * found.patience).min(MOST_PATIENCE);
                }
                (found.was_refused, found.accepted) = (true, 0);
            }
            Some(found) if !refused && (running < found.slots || found.confirmations >= TELLING) => {
                found.confirmations = found.confirmations.saturating_add(std::mem::take(&mut found.was_refused).into());
                found.accepted = found.accepted.saturating_add(1);
                found.slots = found.slots.max(running + 1);
            }
            _ => {
                let patience = FIRST_PATIENCE;
                let found = Found { slots: running, confirmations: 0, was_refused: true, accepted: 0, patience };
                self.0 = (refused && running > 0).then_some(found);
            }
        }
    }

    /// The most that may run at once, if that is the limit.
    pub(super) fn most(&self) -> Option<u32> {
        let found = self.0.as_ref().filter(|found| found.confirmations >= TELLING)?;
        Some(found.slots + u32::from(found.accepted >= found.patience))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn full_at(slots: u32) -> Slots {
        let mut found = Slots::default();
        for _ in 0..TELLING {
            assert_eq!(found.most(), None);
            found.observe(slots, true);
            found.observe(slots - 1, false);
        }
        found
    }

    #[test]
    fn a_limit_is_kept_to_and_followed_when_it_rises() {
        let mut slots = full_at(8);
        assert_eq!(slots.most(), Some(8));
        (0..20).for_each(|_| slots.observe(slots.most().unwrap() - 1, false));
        assert!(slots.most() > Some(20), "{slots:?}");
    }

    #[test]
    fn a_refusal_that_it_does_not_explain_lifts_it() {
        let mut slots = full_at(8);
        slots.observe(5, true);
        assert_eq!(slots.most(), None);
    }
}
