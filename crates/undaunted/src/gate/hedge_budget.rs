//! Second attempts cost money, so a target's callers may make one for a tenth of their calls.
//!
//! One that does not win was wasted on an answer that was only slow. When the time for a second attempt is our own
//! guess, there is a much smaller allowance for those.

use crate::policy::HedgeAfter;

/// Both balances are in hundredths of an attempt.
const ATTEMPT: i32 = 100;
const EARNED_PER_CALL: i32 = 10;
const WASTE_PER_CALL: i32 = 1;
const MOST_SAVED: i32 = 100 * ATTEMPT;
const MOST_WASTE: i32 = 20 * ATTEMPT;

#[derive(Debug)]
pub(super) struct HedgeBudget {
    balance: i32,
    may_waste: i32,
}

impl Default for HedgeBudget {
    fn default() -> Self {
        Self { balance: 3 * ATTEMPT, may_waste: 3 * ATTEMPT / 2 }
    }
}

impl HedgeBudget {
    pub(super) fn on_send(&mut self) {
        self.balance = (self.balance + EARNED_PER_CALL).min(MOST_SAVED);
        self.may_waste = (self.may_waste + WASTE_PER_CALL).min(MOST_WASTE);
    }

    pub(super) fn allows(&self, hedge_after: HedgeAfter) -> bool {
        self.balance >= ATTEMPT && (hedge_after != HedgeAfter::Auto || self.may_waste >= ATTEMPT)
    }

    /// A hedge counts as wasted until it wins, and does not earn what its own send did.
    pub(super) fn on_hedge(&mut self) {
        self.balance -= ATTEMPT + EARNED_PER_CALL;
        self.may_waste = (self.may_waste - ATTEMPT).max(0);
    }

    /// A win also shows that hangs are about, which makes room for one more at a time.
    pub(super) fn on_win(&mut self) {
        self.may_waste = (self.may_waste + 2 * ATTEMPT).min(MOST_WASTE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hedges_in_a_thousand_calls(wins: bool) -> usize {
        let mut budget = HedgeBudget::default();
        let mut call = || {
            budget.on_send();
            let hedges = budget.allows(HedgeAfter::Auto);
            if hedges {
                budget.on_send();
                budget.on_hedge();
                wins.then(|| budget.on_win());
            }
            hedges
        };
        (0..1000).filter(|_| call()).count()
    }

    #[test]
    fn hedges_that_win_are_held_to_a_tenth_of_calls_and_those_that_lose_to_a_hundredth() {
        assert_eq!((hedges_in_a_thousand_calls(true), hedges_in_a_thousand_calls(false)), (103, 11));
    }
}
