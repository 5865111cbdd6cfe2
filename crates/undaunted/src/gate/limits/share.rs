//! The share of recent sends that were refused.

/// Older sends fade, so that no more than this many count.
const MEMORY: f64 = 200.0;

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(super) struct Share {
    pub(super) refused: f64,
    pub(super) sent: f64,
}

impl Share {
    pub(super) fn value(self) -> f64 {
        if self.sent > 0.0 { self.refused / self.sent } else { 0.0 }
    }

    pub(super) fn count(&mut self, refused: bool) {
        self.add(Self { refused: f64::from(refused), sent: 1.0 });
    }

    pub(super) fn add(&mut self, other: Self) {
        let (refused, sent) = (self.refused + other.refused, self.sent + other.sent);
        let kept = MEMORY / sent.max(MEMORY);
        *self = Self { refused: refused * kept, sent: sent * kept };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_clean_history_does_not_outweigh_the_present() {
        let mut share = Share::default();
        (0..100_000).for_each(|_| share.count(false));
        (0..600).for_each(|nth| share.count(nth % 2 == 0));
        assert!((0.45..0.5).contains(&share.value()), "{share:?}");
    }
}
