//! One JSON document under a 2xx status: a model's answer, an event of its stream, or an error in disguise.
//!
//! Every healthy response comes through here, so it is one pass that copies none of the text.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::anthropic::messages;
use super::api::Api;
use super::gemini::content;
use super::json::{Field, Objects};
use super::openai::{chat, responses};
use super::progress::{Piece, Progress};
use super::{json_rpc, rules, tokens};
use crate::{Failure, Usage};

/// The fields that tell how a call ended, in any format.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Document<'a> {
    id: Field<'a>,
    object: Field<'a>,
    #[serde(rename = "type")]
    kind: Field<'a>,
    status: Field<'a>,
    error: Field<'a>,
    usage: Field<'a>,
    /// Anthropic's, Bedrock's and Ollama's.
    #[serde(alias = "stopReason", alias = "done_reason")]
    stop_reason: Field<'a>,
    /// Cohere's.
    finish_reason: Field<'a>,

    // OpenAI
    choices: Objects<chat::Choice<'a>>,
    output: Objects<responses::Item<'a>>,
    incomplete_details: Field<'a>,

    // Anthropic
    content: Objects<messages::Block<'a>>,
    stop_details: Field<'a>,

    // Gemini
    candidates: Objects<content::Candidate<'a>>,
    #[serde(rename = "promptFeedback")]
    prompt_feedback: Field<'a>,
    #[serde(rename = "usageMetadata")]
    usage_metadata: Field<'a>,

    // The events of Anthropic's and OpenAI's Responses streams
    message: Field<'a>,
    response: Field<'a>,
    delta: Field<'a>,
    #[serde(alias = "content_block")]
    item: Field<'a>,

    // Ollama's streams, and Google's long-running operations
    model: Field<'a>,
    done: Field<'a>,

    // JSON-RPC and GraphQL
    jsonrpc: Field<'a>,
    result: Field<'a>,
    errors: Field<'a>,
    data: Field<'a>,
}

impl Document<'_> {
    pub(super) fn usage(&self) -> Option<Usage> {
        tokens::usage(self.usage).or_else(|| tokens::usage(self.usage_metadata))
    }

    /// Whether this is a line of an Ollama stream, and not the last.
    pub(super) fn promises_more(&self) -> bool {
        self.done.json() == "false" && self.model.is_present()
    }

    /// The error that the document reports. `text` is what it was parsed from.
    pub(super) fn error(&self, text: &[u8]) -> Option<Failure> {
        if self.jsonrpc.is_present() {
            return json_rpc::failure(self.error, self.result);
        }
        let is_error = self.kind.name() == "error"
            || self.object.name() == "error"
            || (self.error.is_filled() && !self.is_record())
            // With data beside them, GraphQL's errors are part of an answer.
            || (self.errors.is_filled() && !self.data.is_filled() && !self.is_record())
            || (self.object.name() == "response" && self.status.name() == "failed");
        if is_error {
            return Some(rules::classify_error(text));
        }
        let error = self.choices.iter().map(|choice| choice.error).find(|error| error.is_filled())?;
        Some(rules::classify_error(error.json().as_bytes()))
    }

    /// Whether this describes a stored thing, such as a batch or a job, whose `error` is part of its history.
    fn is_record(&self) -> bool {
        match self.object.name() {
            _ if self.choices.is_list() => false,
            "response" => false,
            "" => {
                (self.done.is_present() && !self.model.is_present())
                    || (self.id.is_present() && self.status.is_present())
            }
            _ => true,
        }
    }

    /// What the finish reason says. Of several choices, one good one makes a good answer.
    pub(super) fn ending(&self) -> Option<Failure> {
        if self.choices.is_list() {
            return rules::unless_any_is_good(self.choices.iter().map(chat::Choice::ending));
        }
        rules::unless_any_is_good(self.candidates.iter().map(|it| rules::finish_reason(it.finish_reason.name())))
            .or_else(|| content::blocked_prompt(self.prompt_feedback))
            .or_else(|| self.own_reasons().into_iter().find_map(rules::finish_reason))
            .or_else(|| responses::refusal(&self.output))
    }

    /// A note of a finish reason that we do not know.
    pub(super) fn remark(&self) -> Option<Failure> {
        let choices = self.choices.iter().map(|choice| choice.finish_reason.name());
        let candidates = self.candidates.iter().map(|candidate| candidate.finish_reason.name());
        choices.chain(candidates).chain(self.own_reasons()).find_map(rules::unknown_finish_reason)
    }

    fn own_reasons(&self) -> [&str; 3] {
        let stop_reason = messages::stop_reason(self.stop_reason, self.stop_details);
        [stop_reason, self.finish_reason.name(), responses::incomplete_reason(self.incomplete_details)]
    }

    /// The API whose finished answer this plainly is. An ordinary API may have `choices` or `candidates` too.
    pub(super) fn api(&self) -> Option<Api> {
        match self.object.name() {
            "chat.completion" | "text_completion" => Some(Api::Chat),
            "response" if self.status.name() == "completed" => Some(Api::Responses),
            _ if self.kind.name() == "message" && self.stop_reason.is_present() => Some(Api::Messages),
            _ if self.choices.iter().any(|choice| choice.finish_reason.is_present()) => Some(Api::Chat),
            _ if self.candidates.iter().any(|it| it.finish_reason.is_present()) => Some(Api::Gemini),
            _ => None,
        }
    }

    /// Whether it has the marks of an answer in some API, though perhaps not one that we read.
    pub(super) fn may_be_an_answer(&self) -> bool {
        let has_choices = self.choices.iter().len() + self.candidates.iter().len() > 0;
        has_choices || self.output.is_list() || self.own_reasons() != [""; 3] || self.done.is_present()
    }

    /// What is wrong with this as an answer of `api`, given that it reports no error and no early ending.
    pub(super) fn flaw(&self, api: Api) -> Option<Failure> {
        match api {
            Api::Chat | Api::Completions if self.choices.iter().len() == 0 => Some(rules::no_answer()),
            Api::Chat | Api::Completions => rules::unless_any_is_good(self.choices.iter().map(chat::Choice::flaw)),
            Api::Responses => responses::flaw(self.status.name(), &self.output),
            Api::Messages => messages::flaw(&self.content, self.stop_reason.name()),
            // Gemini leaves out a list that is empty, so only its other fields show that the answer is its own.
            Api::Gemini if self.candidates.iter().len() == 0 => {
                if self.usage_metadata.is_present() {
                    rules::flaw(true, false)
                } else {
                    Some(rules::no_answer())
                }
            }
            Api::Gemini => rules::unless_any_is_good(self.candidates.iter().map(content::Candidate::flaw)),
        }
    }

    /// Reads this as an event of a stream, which came under `name`.
    pub(super) fn read_event(&self, name: Option<&str>, progress: &mut Progress) -> Piece {
        let kind = Some(self.kind.name()).filter(|kind| !kind.is_empty()).or(name).unwrap_or("");
        if self.jsonrpc.is_present() {
            progress.expects_end = true;
            progress.closed |= self.result.is_present();
            Piece::Content
        } else if is_ping(kind) {
            Piece::KeepAlive
        } else if self.choices.is_list() {
            chat::read_chunk(&self.choices, progress)
        } else if let Some(kind) = kind.strip_prefix("response.") {
            responses::read_event(kind, [self.response, self.item, self.delta], progress)
        } else if messages::is_event(kind) {
            messages::read_event(kind, [self.message, self.item, self.delta], progress)
        } else if self.candidates.is_list() || self.prompt_feedback.is_present() || self.usage_metadata.is_present() {
            content::read_chunk(&self.candidates, self.prompt_feedback, progress)
        } else {
            Piece::Unknown
        }
    }
}

/// Whether an event of this name or type only keeps the connection alive.
pub(super) fn is_ping(kind: &str) -> bool {
    matches!(kind, "ping" | "keepalive" | "keep_alive" | "keep-alive" | "heartbeat")
}

/// What can still be told of text that failed to parse as a [`Document`] with this `error`. A member of an unexpected
/// type stops the parser early, and must not hide a cut or an error that comes after it.
pub(super) fn failure_in_unread(text: &[u8], error: &serde_json::Error) -> Option<Failure> {
    if error.is_eof() {
        return Some(rules::cut_short());
    }
    let mut members: BTreeMap<String, &RawValue> = match serde_json::from_slice(text) {
        Ok(members) => members,
        Err(error) => return error.is_eof().then(rules::cut_short),
    };
    let empty: &RawValue = serde_json::from_str("[]").ok()?;
    for typed in ["choices", "output", "content", "candidates"] {
        members.entry(typed.to_owned()).and_modify(|items| *items = empty);
    }
    serde_json::from_str::<Document<'_>>(&serde_json::to_string(&members).ok()?).ok()?.error(text)
}
