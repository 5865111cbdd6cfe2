//! What requests cost in tokens, and whether it is tokens or requests that the target limits.

/// Older figures fade, so that about this many make a mean.
const MEMORY: f64 = 64.0;
/// A limit on tokens refuses large requests more often than small ones, by at least so many standard errors.
const LARGER: f64 = 1.5;

#[derive(Debug, Default)]
pub(super) struct Costs {
    sent: Mean,
    /// Of the logarithms of sizes, which vary far less wildly.
    accepted: Mean,
    refused: Mean,
    /// Of the attempts whose usage is known.
    estimated: Mean,
    used: Mean,
}

/// The plain mean of the first figures, and a moving one after that.
#[derive(Debug, Default)]
struct Mean {
    value: f64,
    variance: f64,
    count: f64,
}

impl Mean {
    fn add(&mut self, figure: f64) {
        self.count = (self.count + 1.0).min(MEMORY);
        let (error, weight) = (figure - self.value, self.count.recip());
        self.value += weight * error;
        self.variance = (1.0 - weight) * (self.variance + weight * error * error);
    }
}

impl Costs {
    /// A request without an estimate is taken to be like the others.
    pub(super) fn tokens(&self, estimate: u64) -> f64 {
        if estimate == 0 { self.typical() } else { estimate as f64 }
    }

    pub(super) fn typical(&self) -> f64 {
        (if self.sent.count > 0.0 { self.sent.value } else { self.used.value }).max(1.0)
    }

    /// Whether a request is so much larger than those being accepted that they could crowd it out.
    pub(super) fn is_large(&self, estimate: u64) -> bool {
        self.accepted.count > 0.0 && self.tokens(estimate) > 3.0 * self.accepted.value.exp()
    }

    pub(super) fn on_send(&mut self, estimate: u64) {
        if estimate > 0 {
            self.sent.add(estimate as f64);
        }
    }

    pub(super) fn observe(&mut self, tokens: f64, refused: bool) {
        (if refused { &mut self.refused } else { &mut self.accepted }).add(tokens.ln());
    }

    pub(super) fn forget_refusals(&mut self) {
        self.refused = Mean::default();
    }

    /// Returns by how much the request exceeded its estimate, beyond what requests usually do.
    /// The usual error needs no correction, since a pace is learned in estimated tokens.
    pub(super) fn on_usage(&mut self, estimate: u64, used: u64) -> f64 {
        self.used.add(used as f64);
        let tokens = self.tokens(estimate);
        self.estimated.add(tokens);
        used as f64 * self.estimated.value / self.used.value.max(1.0) - tokens
    }

    /// The tokens of a typical request, if requests should be paced by size: that is, if the large are refused more.
    pub(super) fn unit(&self) -> Option<f64> {
        let Self { accepted, refused, .. } = self;
        let variance = accepted.variance.max(refused.variance) * (accepted.count.recip() + refused.count.recip());
        (self.sent.count > 0.0 && refused.value - accepted.value > LARGER * variance.sqrt()).then(|| self.typical())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unit_when(refuses: impl Fn(u64, usize) -> bool) -> Option<f64> {
        let mut costs = Costs::default();
        for (nth, tokens) in [1_000, 9_000].into_iter().cycle().take(200).enumerate() {
            costs.on_send(tokens);
            costs.observe(tokens as f64, refuses(tokens, nth));
        }
        costs.unit()
    }

    #[test]
    fn size_counts_only_if_the_large_are_refused_more() {
        assert!(unit_when(|tokens, nth| tokens > 1_000 && nth % 3 == 0).is_some_and(|unit| (unit - 5e3).abs() < 200.0));
        assert_eq!(unit_when(|_, nth| nth % 3 == 0), None);
    }

    #[test]
    fn only_an_unusual_error_in_an_estimate_is_corrected() {
        let mut costs = Costs::default();
        assert!((0..100).all(|_| costs.on_usage(1_000, 2_000).abs() < 1e-6));
        assert!((800.0..1000.0).contains(&costs.on_usage(1_000, 4_000)));
    }
}
