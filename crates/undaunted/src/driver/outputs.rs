//! What attempts have brought back, kept until the state machine says whose the caller gets.

use crate::recovery::Recovery;

/// The last output of each target, and any suspect answer that may yet be handed over.
#[derive(Debug)]
pub struct Outputs<T>(Vec<Kept<T>>);

#[derive(Debug)]
struct Kept<T> {
    number: u32,
    target: usize,
    output: T,
}

impl<T> Default for Outputs<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Outputs<T> {
    /// Notes the end of an attempt, of which `recovery` has been told. One that timed out has no output.
    pub fn keep(&mut self, recovery: &Recovery, number: u32, target: usize, output: Option<T>) {
        self.0.retain(|kept| kept.target != target || recovery.may_hand_over(kept.number));
        self.0.extend(output.map(|output| Kept { number, target, output }));
    }

    /// Takes what the caller of a finished call gets: the winning answer, or else the leading error.
    pub fn take(&mut self, recovery: &Recovery) -> Option<T> {
        self.take_if(recovery, |_| true)
    }

    pub(crate) fn take_if(&mut self, recovery: &Recovery, is_wanted: impl Fn(&T) -> bool) -> Option<T> {
        let number = recovery.winner().or_else(|| recovery.leading_attempt())?;
        let index = self.0.iter().position(|kept| kept.number == number && is_wanted(&kept.output))?;
        Some(self.0.remove(index).output)
    }

    /// The output of the last attempt to end at a target.
    pub fn last_of(&self, target: usize) -> Option<&T> {
        self.0.iter().rfind(|kept| kept.target == target).map(|kept| &kept.output)
    }

    /// Takes them all out, each with its attempt's number and its target's index.
    pub fn drain(&mut self) -> impl Iterator<Item = (u32, usize, T)> {
        self.0.drain(..).map(|kept| (kept.number, kept.target, kept.output))
    }
}
