//! Reads the body under a 2xx status, which may yet hold an error, half an answer or none.

use http::HeaderMap;
use serde_json::value::RawValue;

use super::api::Api;
use super::document::{Document, failure_in_unread};
use super::hint::header;
use super::reader::StreamReader;
use super::rules::{self, cut_short};
use super::sse;
use crate::{Action, Failure, Usage};

/// What a response says of how its call went.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reading {
    /// `None` for a success.
    pub failure: Option<Failure>,
    /// The tokens used, where the response gives them.
    pub usage: Option<Usage>,
}

/// What the body should hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expected {
    Anything,
    /// A model's answer, in the shape of this API or of any.
    Answer(Option<Api>),
}

impl Expected {
    /// Goes by the body's own shape, since providers send JSON labelled as a stream, and the reverse.
    pub(super) fn read(self, status: u16, headers: &HeaderMap, body: &[u8]) -> Reading {
        let body = sse::trim(body);
        let is_labelled = |kind| header(headers, "content-type").is_some_and(|label| label.contains(kind));
        let failed = |failure| Reading { failure, usage: None };
        let read = match body.first() {
            Some(b'{') => self.read_documents(body),
            Some(b'[') => self.read_array(body),
            Some(_) if sse::is_stream(body) && (is_labelled("event-stream") || sse::events(body).next().is_some()) => {
                let mut reader = StreamReader::new();
                sse::events(body).for_each(|event| _ = reader.read(event.event, &event.data));
                Ok(self.ending_of(&reader))
            }
            _ if self != Self::Anything => Ok(failed(Some(no_answer_in(body)))),
            None if status == 200 && header(headers, "content-length").is_none() => {
                Ok(failed((is_labelled("json") || is_labelled("event-stream")).then(cut_short)))
            }
            _ => Ok(Reading::default()),
        };
        // A client may make sense of JSON that we cannot, such as Python's `-Infinity`.
        read.unwrap_or_else(|error| failed(failure_in_unread(body, &error).filter(|_| status != 206)))
    }

    /// One document, or Ollama's stream of one a line. Any other series is a file of records.
    fn read_documents(self, body: &[u8]) -> serde_json::Result<Reading> {
        let mut documents = serde_json::Deserializer::from_slice(body).into_iter::<Document<'_>>();
        let mut start = 0;
        while let Some(document) = documents.next().transpose()? {
            let end = documents.byte_offset();
            let (text, goes_on) = (&body[start..end], document.promises_more());
            if start == 0 && end < body.len() && !goes_on {
                return Ok(Reading::default());
            }
            let failure = document.error(text).or_else(|| document.ending());
            if !goes_on || failure.is_some() {
                let failure = failure.or_else(|| self.flaw_in(&document, text));
                return Ok(Reading { failure, usage: document.usage() });
            }
            start = end;
        }
        Ok(Reading { failure: Some(cut_short()), usage: None })
    }

    fn flaw_in(self, document: &Document<'_>, text: &[u8]) -> Option<Failure> {
        let Self::Answer(api) = self else { return document.flaw(document.api()?) };
        let flaw = match api.or_else(|| document.api()) {
            Some(api) => document.flaw(api),
            None => (!document.may_be_an_answer()).then(rules::no_answer),
        };
        match flaw {
            Some(flaw) if flaw == rules::no_answer() => Some(no_answer_in(text)),
            flaw => flaw.or_else(|| document.remark()),
        }
    }

    /// Gemini's stream without `alt=sse`, or its error wrapped in a list.
    fn read_array(self, body: &[u8]) -> serde_json::Result<Reading> {
        let items: Vec<&RawValue> = serde_json::from_slice(body)?;
        if items.is_empty() {
            return Ok(Reading { failure: (self != Self::Anything).then(rules::no_answer), usage: None });
        }
        let mut reader = StreamReader::new();
        items.iter().for_each(|item| _ = reader.read(None, item.get()));
        Ok(self.ending_of(&reader))
    }

    fn ending_of(self, reader: &StreamReader) -> Reading {
        let failure = if self == Self::Anything { reader.end() } else { reader.end_of_answer() };
        Reading { failure, usage: reader.usage() }
    }
}

/// What stands in place of an answer is often an error, in an envelope of the gateway's own.
fn no_answer_in(body: &[u8]) -> Failure {
    let error = rules::classify_error(body);
    if error.guessed && error.action == Action::Retry { rules::no_answer() } else { error }
}
