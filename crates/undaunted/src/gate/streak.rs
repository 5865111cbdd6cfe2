//! How the latest attempts ended, in the order in which they were sent.
//!
//! The order in which they end misleads, since a refusal takes milliseconds and an answer may take
//! minutes. When many calls start together, a few refusals all come before any answer; when an
//! outage begins, answers to earlier calls keep coming between the refusals.

const REMEMBERED: u64 = 1024;
/// A threshold above this is met by counting failures as they arrive.
const LONGEST_RUN: u32 = 128;
/// This many failures among `RECENT` attempts mean an outage, though never enough of them in a row.
const NEARLY_ALL: u32 = 58;
const RECENT: usize = 64;

#[derive(Debug)]
pub(super) struct Streak {
    marks: [Mark; REMEMBERED as usize],
    sent: u64,
    /// The number of the first attempt that counts.
    first: u64,
    /// Failures since the last success, as they arrived.
    arrived_in_a_row: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mark {
    /// It succeeded, or has not failed yet.
    Fine,
    Failed,
    /// It says nothing of the target's health.
    Void,
}

impl Default for Streak {
    fn default() -> Self {
        Self { marks: [Mark::Fine; _], sent: 0, first: 0, arrived_in_a_row: 0 }
    }
}

impl Streak {
    pub(super) fn sent(&self) -> u64 {
        self.sent
    }

    /// Forgets every attempt so far. The numbers carry on.
    pub(super) fn forget(&mut self) {
        (self.first, self.arrived_in_a_row) = (self.sent, 0);
    }

    /// Returns the attempt's number.
    #[inline]
    pub(super) fn on_send(&mut self) -> u64 {
        self.marks[(self.sent % REMEMBERED) as usize] = Mark::Fine;
        self.sent += 1;
        self.sent - 1
    }

    #[inline]
    pub(super) fn on_success(&mut self) {
        self.arrived_in_a_row = 0;
    }

    pub(super) fn on_no_verdict(&mut self, number: u64) {
        self.mark(number, Mark::Void);
    }

    /// Returns the run of failures that chance does not explain; at `threshold`, the target looks down.
    /// `others` is how many other attempts are running.
    pub(super) fn on_failure(&mut self, number: u64, threshold: u32, others: u32) -> u32 {
        self.arrived_in_a_row = self.arrived_in_a_row.saturating_add(1);
        if !self.mark(number, Mark::Failed) || threshold > LONGEST_RUN {
            return self.arrived_in_a_row;
        }
        let back = || self.failed((self.oldest()..=number).rev());
        let behind = back().take_while(|failed| *failed).count();
        let run = behind + self.failed(number + 1..self.sent).take_while(|failed| *failed).count();
        // A busy target that fails half the time shows such a run every few seconds by chance alone.
        let chance = count(back().skip(behind).take(RECENT / 2)).min(others).min(threshold);
        if count(back().take(RECENT)) >= NEARLY_ALL.max(threshold) {
            threshold
        } else {
            (run as u32).saturating_sub(chance)
        }
    }

    /// Whether each of these attempts failed, less those that say nothing.
    fn failed(&self, numbers: impl Iterator<Item = u64>) -> impl Iterator<Item = bool> {
        let marks = numbers.map(|number| self.marks[(number % REMEMBERED) as usize]);
        marks.filter(|mark| *mark != Mark::Void).map(|mark| mark == Mark::Failed)
    }

    #[inline]
    fn oldest(&self) -> u64 {
        self.sent.saturating_sub(REMEMBERED).max(self.first)
    }

    /// Returns whether the attempt is still remembered.
    #[inline]
    fn mark(&mut self, number: u64, mark: Mark) -> bool {
        let remembered = number >= self.oldest();
        if remembered {
            self.marks[(number % REMEMBERED) as usize] = mark;
        }
        remembered
    }
}

fn count(failed: impl Iterator<Item = bool>) -> u32 {
    failed.map(u32::from).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends them all, and then ends them in order: `x` fails and `-` says nothing. Returns the last failure's run.
    fn run(attempts: &str, others: u32) -> u32 {
        let mut streak = Streak::default();
        let numbers: Vec<_> = attempts.chars().map(|mark| (streak.on_send(), mark)).collect();
        numbers.into_iter().fold(0, |run, (number, mark)| match mark {
            'x' => streak.on_failure(number, 10, others),
            '-' => {
                streak.on_no_verdict(number);
                run
            }
            _ => run,
        })
    }

    #[test]
    fn an_attempt_that_is_still_running_breaks_a_run_and_one_that_says_nothing_does_not() {
        assert_eq!([run("xxx.xx", 0), run("xxx-xx", 0)], [2, 5]);
    }

    #[test]
    fn a_busy_target_that_often_fails_needs_a_longer_run() {
        let attempts = "x.".repeat(20) + &"x".repeat(12);
        assert_eq!([run(&attempts, 0), run(&attempts, 50)], [12, 2]);
    }

    #[test]
    fn nearly_all_failing_is_as_good_as_a_run() {
        assert_eq!(run(&("xxxxxxxxxxxxxxx.".repeat(4) + "x"), 50), 10);
    }

    #[test]
    fn a_failure_too_old_to_be_remembered_is_counted_as_it_arrives() {
        let mut streak = Streak::default();
        let numbers: Vec<_> = (0..2 * REMEMBERED).map(|_| streak.on_send()).collect();
        assert_eq!([0, 2, 4].map(|index| streak.on_failure(numbers[index], 10, 0)), [1, 2, 3]);
    }
}
