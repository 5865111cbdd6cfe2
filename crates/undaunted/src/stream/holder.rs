//! Decides which events of a stream the caller may see.

use http::HeaderMap;
use serde::{Deserialize, Serialize};

use crate::dialect::{Chunk, Event, Rules, StreamReader};
use crate::failure::Circumstance::{BadSample, Suspect};
use crate::recovery::Signal;
use crate::{Failure, Kind, Usage};

/// How much of a stream is held back, so that a break in it can be retried unseen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HoldBack {
    /// The events before the first content.
    Opening,
    /// Those, and tool calls until they are whole.
    #[default]
    ToolCalls,
    /// The whole answer.
    Everything,
}

/// How a stream ended, and what becomes of the events that are still held.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// The answer is whole, and all of it is released. A failure here, such as a finish for length, is for the report.
    Whole(Option<Failure>),
    /// The answer is a poor one. What is held goes to the caller only if the call ends with this attempt.
    Doubtful(Failure),
    /// The stream failed, and what is held is worthless.
    Broken(Failure),
}

/// What an event shows of the target, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    Bytes,
    Progress,
    Content,
}

/// Follows one attempt's stream. Its owner keeps the events, and is told when to release them.
#[derive(Debug)]
pub struct Holder {
    hold: HoldBack,
    rules: Rules,
    needs_finish: bool,
    reader: StreamReader,
    /// Events are released as they come.
    is_flowing: bool,
    is_committed: bool,
    is_answered: bool,
    /// The first error, as the user's rules have it.
    error: Option<Failure>,
    unsent: Unsent,
    sent_usage: Usage,
}

/// The signals that have not been polled. Each kind is told once, however many events gave it.
#[derive(Debug, Default)]
struct Unsent {
    activity: Option<Activity>,
    committed: bool,
    answered: Option<Signal>,
}

impl Holder {
    /// A holder for one stream.
    pub fn new(hold: HoldBack) -> Self {
        Self {
            hold,
            rules: Rules::default(),
            needs_finish: true,
            reader: StreamReader::new(),
            is_flowing: false,
            is_committed: false,
            is_answered: false,
            error: None,
            unsent: Unsent::default(),
            sent_usage: Usage::default(),
        }
    }

    /// Sets the user's rules, which apply to the stream's errors and finish reasons.
    #[must_use]
    pub fn with_rules(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    /// Sets whether a stream that closes with no finish reason was cut. By default it was.
    #[must_use]
    pub fn requiring_finish(self, needs_finish: bool) -> Self {
        Self { needs_finish, ..self }
    }

    /// Takes the next server-sent event, and says whether it may now go on, with all that is held before it.
    ///
    /// An error means that the stream has failed. A comment is an event with no data.
    pub fn push_event(&mut self, name: Option<&str>, data: &str) -> Result<bool, Failure> {
        let event = self.reader.read(name, data);
        self.push(event, data)
    }

    /// As [`push_event`](Self::push_event), for a chunk that a framework has parsed.
    pub fn push_chunk(&mut self, chunk: &Chunk) -> Result<bool, Failure> {
        let event = self.reader.read_chunk(chunk);
        self.push(event, "")
    }

    /// Ends the stream, which closed cleanly unless it `broke`.
    pub fn end(&mut self, broke: Option<Failure>) -> Ending {
        match broke {
            Some(failure) if !self.survives(&failure) => return Ending::Broken(failure),
            None if !self.needs_finish && !self.reader.is_finished() => self.reader.assume_finished(),
            _ => {}
        }
        match self.verdict() {
            Some(failure) if self.may_be_replaced(&failure) => Ending::Doubtful(failure),
            Some(failure) if !failure.is_remark() => Ending::Broken(failure),
            remark => {
                self.answer(remark.clone());
                Ending::Whole(remark)
            }
        }
    }

    /// The next signal for the state machine. Take them all after each event, and before releasing anything.
    pub fn poll_signal(&mut self) -> Option<Signal> {
        if let Some(activity) = self.unsent.activity.take() {
            return Some(match activity {
                Activity::Bytes => Signal::Bytes,
                Activity::Progress => Signal::Progress,
                Activity::Content => Signal::Content,
            });
        }
        if std::mem::take(&mut self.unsent.committed) {
            return Some(Signal::Committed);
        }
        if let Some(total) = self.reader.usage().filter(|total| *total != self.sent_usage) {
            self.sent_usage = total;
            return Some(Signal::Usage(total));
        }
        self.unsent.answered.take()
    }

    /// Whether the answer is whole and released, so that nothing which happens now can spoil it.
    pub fn is_answered(&self) -> bool {
        self.is_answered
    }

    /// Whether a poor answer has had its last event. No signal says so, and there is no need to wait for the close.
    pub fn is_over(&self) -> bool {
        self.reader.is_closed() && !self.is_answered
    }

    /// Whether a block of reasoning is open, during which a model may show nothing for minutes.
    pub fn is_thinking(&self) -> bool {
        self.reader.is_thinking()
    }

    /// Notes bytes that do not yet make an event.
    pub(super) fn note_bytes(&mut self) {
        self.note(Activity::Bytes);
    }

    /// Whether the answer would be all there if the stream stopped now, even halfway through an event.
    pub(super) fn has_ended(&self) -> bool {
        self.error.is_some() || (self.reader.is_finished() && !self.reader.may_add_calls())
    }

    fn push(&mut self, event: Event, data: &str) -> Result<bool, Failure> {
        match event {
            Event::Error(failure) => self.fail(self.rules.apply(failure, &HeaderMap::new(), data.as_bytes()))?,
            Event::Finished if self.error.is_some() => self.note(Activity::Bytes),
            Event::Finished if self.reader.may_add_calls() => self.note_content(self.hold == HoldBack::Opening),
            Event::Finished => self.finish()?,
            Event::ToolCallPart => self.note_content(self.hold == HoldBack::Opening),
            // Before any content, an event that is not known is held like any opening event.
            Event::Content | Event::ToolCallsWhole if self.reader.has_content() => {
                self.note_content(self.hold != HoldBack::Everything);
            }
            _ if self.reader.is_thinking() => self.note(Activity::Progress),
            _ => self.note(Activity::Bytes),
        }
        Ok(self.is_flowing)
    }

    fn finish(&mut self) -> Result<(), Failure> {
        match self.verdict() {
            // An empty answer must not win a race with another attempt.
            Some(failure) if self.may_be_replaced(&failure) => self.note(Activity::Bytes),
            Some(failure) if !failure.is_remark() => self.fail(failure)?,
            remark => self.answer(remark),
        }
        Ok(())
    }

    /// The rest of a bad sample is kept, since the caller gets it if no other attempt does better.
    fn fail(&mut self, failure: Failure) -> Result<(), Failure> {
        self.note(Activity::Bytes);
        let error = self.error.get_or_insert(failure);
        if error.is(BadSample) { Ok(()) } else { Err(error.clone()) }
    }

    fn verdict(&self) -> Option<Failure> {
        let ruled = |failure| self.rules.apply(failure, &HeaderMap::new(), &[]);
        self.error.clone().or_else(|| self.reader.end_of_answer().map(ruled))
    }

    fn may_be_replaced(&self, failure: &Failure) -> bool {
        failure.is(BadSample) || (failure.is(Suspect) && !self.is_committed)
    }

    /// Whether the stream has nothing more to lose by this break.
    fn survives(&self, failure: &Failure) -> bool {
        let is_lost_connection = matches!(failure.kind, Kind::Network | Kind::Timeout);
        self.reader.was_ended_early() || (is_lost_connection && (self.reader.is_finished() || self.error.is_some()))
    }

    fn answer(&mut self, remark: Option<Failure>) {
        self.note_content(true);
        self.is_answered = true;
        self.unsent.answered = Some(Signal::Answered(remark));
    }

    fn note_content(&mut self, flows: bool) {
        self.note(Activity::Content);
        self.unsent.committed |= flows && !self.is_committed;
        self.is_committed |= flows;
        // Another choice may begin after all before it have finished.
        (self.is_flowing, self.is_answered, self.unsent.answered) = (flows, false, None);
    }

    fn note(&mut self, activity: Activity) {
        self.unsent.activity = self.unsent.activity.max(Some(activity));
    }
}
