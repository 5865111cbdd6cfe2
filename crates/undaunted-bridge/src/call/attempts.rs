//! What a binding tells a call about its attempts.

use std::time::{Instant, SystemTime};

use http::HeaderMap;
use undaunted::driver::Ended;
use undaunted::ledger::Receipt;
use undaunted::{Usage, dialect, recovery};

use super::state::Call;
use crate::classify::{Headers, header_map};
use crate::step::{AttemptError, Signal};

/// A function cannot tell a resumed call from a repeat, so a write with no call id continues this, and any repeat
/// re-enters it once it is suspended.
pub const ANY_REPEAT: &str = "any repeat";

impl Call {
    /// The attempt's request is not the caller's own, as these words in the report will say.
    pub fn changed(&mut self, number: u32, words: String) {
        self.state.handle_signal(self.clock.now(), number, recovery::Signal::Changed(words.into()));
    }

    /// Something happened to an attempt. Returns whether the attempt is still wanted.
    ///
    /// For [`Signal::WriteBegan`] that means whether the write may go ahead, which it may not inside an
    /// attempt that another can have replaced: one that lost a race, or one of a safe call that timed out.
    pub fn signal(&mut self, number: u32, signal: Signal) -> bool {
        if !self.recovery().is_running(number) {
            return signal == Signal::WriteBegan && !self.timed_out.contains(&number) && !self.has_lost(number);
        }
        let told = match signal {
            Signal::Bytes => recovery::Signal::Bytes,
            Signal::Progress => recovery::Signal::Progress,
            Signal::Content => recovery::Signal::Content,
            Signal::Answered => recovery::Signal::Answered(None),
            Signal::Committed => recovery::Signal::Committed,
            Signal::Stalled => recovery::Signal::Stalled,
            Signal::Paused => recovery::Signal::Paused,
            // Silence would count as a success, and a binding has no answer until its attempt ends.
            Signal::Resumed if self.is_answered => recovery::Signal::Stalled,
            Signal::Resumed => recovery::Signal::Resumed,
            Signal::WriteBegan | Signal::WriteSettled => {
                let change = if signal == Signal::WriteBegan { 1 } else { -1 };
                self.writes_inside = self.writes_inside.saturating_add_signed(change);
                recovery::Signal::WriteInside(self.writes_inside > 0)
            }
        };
        self.is_answered |= signal == Signal::Answered;
        let wins = matches!(signal, Signal::Content | Signal::Answered | Signal::Committed | Signal::WriteBegan);
        self.state.handle_signal(self.clock.now(), number, told);
        let has_loser = wins && std::mem::take(&mut self.is_racing);
        // Whoever resumes an attempt goes on to poll, or to signal again.
        let timer = self.recovery().next_timer().filter(|_| signal != Signal::Resumed);
        let is_sooner = |until: Option<Instant>| timer.is_some_and(|timer| until.is_none_or(|until| timer < until));
        if let Some((waker, _)) = self.sleeper.take_if(|(_, until)| has_loser || is_sooner(*until)) {
            waker.wake();
        }
        true
    }

    /// The headers of an attempt's response, for the rate limits in them.
    pub fn headers(&mut self, number: u32, headers: &Headers) {
        self.tell_limits(number, &header_map(headers));
    }

    /// The tokens that an attempt has used so far.
    pub fn usage(&mut self, number: u32, usage: Usage) {
        self.state.handle_signal(self.clock.now(), number, recovery::Signal::Usage(usage));
    }

    /// An attempt succeeded. A write's `result` is kept for repeats, unless it is `None`.
    pub fn succeed(&mut self, number: u32, result: Option<String>) {
        let ended = Ended::success(());
        self.end(number, if let Some(result) = result { ended.with_receipt(Receipt::new(result)) } else { ended });
    }

    /// An attempt failed. Returns whether the call was still waiting for it.
    pub fn fail(&mut self, number: u32, error: AttemptError) -> bool {
        let AttemptError { mut failure, headers, body, ruling, retry, stored_text } = error;
        let headers = header_map(&headers);
        self.tell_limits(number, &headers);
        if let Some(body) = body {
            failure = self.rules.apply(failure, &headers, body.as_bytes());
        }
        if let Some(ruling) = ruling {
            failure = failure.overruled_by(ruling);
        }
        if let Some(retry) = retry {
            failure = failure.retried_if(retry);
        }
        let was_running = self.recovery().is_running(number);
        self.end(number, Ended::failure(failure, None).with_receipt(Receipt::new(stored_text)));
        was_running
    }

    /// A write's attempt stopped to ask something. Only the call with this id re-enters it, or with none any repeat.
    pub fn suspend(&mut self, number: u32, call_id: Option<&str>) {
        self.end(number, Ended::success(()).suspended(call_id.unwrap_or(ANY_REPEAT)));
    }

    fn end(&mut self, number: u32, ended: Ended<()>) {
        match self.late.iter().position(|(late, _)| *late == number) {
            Some(index) => self.late.swap_remove(index).1.handle_end(ended),
            None => drop(self.state.handle_end(self.clock.now(), number, ended)),
        }
    }

    fn tell_limits(&mut self, number: u32, headers: &HeaderMap) {
        if let Some(limits) = dialect::rate_limits(headers, SystemTime::now()) {
            self.state.handle_signal(self.clock.now(), number, recovery::Signal::Limits(limits));
        }
    }

    fn has_lost(&self, number: u32) -> bool {
        let is_cancelled = self.report().attempts.iter().any(|attempt| attempt.number == number && attempt.cancelled);
        is_cancelled && !self.left.contains(&number)
    }
}
