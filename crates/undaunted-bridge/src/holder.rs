//! The stream holder, for chunks that a framework has parsed. The binding keeps the chunks themselves.

use http::HeaderMap;
use serde::Serialize;
use undaunted::Failure;
use undaunted::dialect::{Chunk, Rules};
use undaunted::recovery;
use undaunted::stream::{self, Ending, HoldBack};

use crate::call::Call;
use crate::step::Signal;

/// What becomes of the chunks that are held, the latest included.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "verdict", content = "failure")]
pub enum Verdict {
    /// They stay held.
    Hold,
    /// They go on. At the end, a failure here is a remark for the report.
    Release(Option<Failure>),
    /// They make a poor answer, which goes on only if the call ends with this attempt.
    Doubtful(Failure),
    /// The stream has failed, and they are worthless.
    Broken(Failure),
}

/// Follows one attempt's stream.
///
/// Each answer comes with signals. Give them to the call before anything goes on.
pub struct Holder {
    holder: stream::Holder,
    is_stalled: bool,
}

impl Holder {
    /// Unless it `needs_finish`, a stream may end with no finish reason. `call` has the user's rules.
    pub fn new(hold: HoldBack, needs_finish: bool, call: Option<&Call>) -> Self {
        let holder = stream::Holder::new(hold).requiring_finish(needs_finish).with_rules(rules_of(call));
        Self { holder, is_stalled: false }
    }

    /// Classifies a whole answer.
    pub fn judge(answer: &Chunk, call: Option<&Call>) -> Option<Failure> {
        answer.judge().map(|failure| rules_of(call).apply(failure, &HeaderMap::new(), &[]))
    }

    /// Takes the next chunk.
    pub fn push(&mut self, chunk: &Chunk) -> (Verdict, Vec<Signal>) {
        let verdict = match self.holder.push_chunk(chunk) {
            Ok(true) => Verdict::Release(None),
            Ok(false) => Verdict::Hold,
            Err(failure) => Verdict::Broken(failure),
        };
        // Frameworks swallow the pings that show a model to be thinking, so its silence proves nothing.
        let is_stalled = self.holder.is_thinking() && !chunk.reasoning && chunk.finish_reason.is_none();
        let was_stalled = std::mem::replace(&mut self.is_stalled, is_stalled);
        let resumed = was_stalled.then_some(Signal::Resumed);
        (verdict, resumed.into_iter().chain(self.signals()).chain(is_stalled.then_some(Signal::Stalled)).collect())
    }

    /// Ends the stream, which closed cleanly unless it `broke`.
    pub fn end(&mut self, broke: Option<Failure>) -> (Verdict, Vec<Signal>) {
        let verdict = match self.holder.end(broke) {
            Ending::Whole(remark) => Verdict::Release(remark),
            Ending::Doubtful(failure) => Verdict::Doubtful(failure),
            Ending::Broken(failure) => Verdict::Broken(failure),
        };
        (verdict, self.signals().collect())
    }

    fn signals(&mut self) -> impl Iterator<Item = Signal> {
        std::iter::from_fn(|| self.holder.poll_signal()).map(|signal| match signal {
            recovery::Signal::Progress => Signal::Progress,
            recovery::Signal::Content => Signal::Content,
            recovery::Signal::Committed => Signal::Committed,
            recovery::Signal::Answered(_) => Signal::Answered,
            _ => Signal::Bytes,
        })
    }
}

fn rules_of(call: Option<&Call>) -> Rules {
    call.map(|call| call.rules.clone()).unwrap_or_default()
}
