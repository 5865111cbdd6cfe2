//! Counts over time for the picture, in bounded memory however long a scenario lasts.

use std::time::Duration;

const MOST_SLICES: u128 = 256;
const NARROWEST: Duration = Duration::from_millis(125);

#[derive(Clone)]
pub(super) struct Timeline {
    pub(super) width: Duration,
    pub(super) slices: Vec<Slice>,
}

#[derive(Default, Clone, Copy)]
pub(super) struct Slice {
    /// To the primary target.
    pub(super) requests: u64,
    pub(super) finished: u64,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { width: NARROWEST, slices: Vec::new() }
    }
}

impl Timeline {
    pub(super) fn at(&mut self, time: Duration) -> &mut Slice {
        while time.as_millis() / self.width.as_millis() >= MOST_SLICES {
            self.coarsen();
        }
        let index = (time.as_millis() / self.width.as_millis()) as usize;
        self.slices.resize(self.slices.len().max(index + 1), Slice::default());
        &mut self.slices[index]
    }

    /// Doubles the width of a slice.
    pub(super) fn coarsen(&mut self) {
        let merge = |pair: &[Slice]| Slice {
            requests: pair.iter().map(|slice| slice.requests).sum(),
            finished: pair.iter().map(|slice| slice.finished).sum(),
        };
        self.slices = self.slices.chunks(2).map(merge).collect();
        self.width *= 2;
    }
}
