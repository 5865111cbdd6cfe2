//! One JSON document under a 2xx status: a model's answer, or an error in disguise.
//!
//! Every healthy response comes through here, so it is one pass that copies none of the content.

use serde::Deserialize;

use super::json::Field;
use super::{Reading, gemini, json_rpc, openai, rules, tokens};
use crate::Failure;

/// The fields that tell how a call ended, in any format.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Answer<'a> {
    id: Field<'a>,
    object: Field<'a>,
    #[serde(rename = "type")]
    pub(super) kind: Field<'a>,
    status: Field<'a>,
    error: Field<'a>,
    usage: Field<'a>,
    /// Anthropic's, Bedrock's and Ollama's.
    #[serde(alias = "stopReason", alias = "done_reason")]
    stop_reason: Field<'a>,
    /// Cohere's.
    finish_reason: Field<'a>,

    // OpenAI
    pub(super) choices: Option<Vec<openai::Choice<'a>>>,
    output: Field<'a>,
    incomplete_details: Field<'a>,

    // Gemini
    pub(super) candidates: Option<Vec<gemini::Candidate<'a>>>,
    #[serde(rename = "promptFeedback")]
    pub(super) prompt_feedback: Field<'a>,
    #[serde(rename = "usageMetadata")]
    pub(super) usage_metadata: Field<'a>,

    // The events of Anthropic's and OpenAI's Responses streams
    pub(super) message: Field<'a>,
    pub(super) response: Field<'a>,
    pub(super) delta: Field<'a>,
    #[serde(alias = "content_block")]
    pub(super) item: Field<'a>,

    // Ollama's streams, and Google's long-running operations
    model: Field<'a>,
    done: Field<'a>,

    // JSON-RPC and GraphQL
    pub(super) jsonrpc: Field<'a>,
    result: Field<'a>,
    errors: Field<'a>,
    data: Field<'a>,
}

impl Answer<'_> {
    /// How the call ended. `document` is the text that this was parsed from.
    pub(super) fn read(&self, document: &[u8]) -> Reading {
        Reading { failure: self.error(document).or_else(|| self.ending()), usage: self.usage() }
    }

    pub(super) fn usage(&self) -> Option<crate::Usage> {
        tokens::usage(self.usage).or_else(|| tokens::usage(self.usage_metadata))
    }

    /// Whether this is a line of an Ollama stream, and not the last.
    pub(super) fn promises_more(&self) -> bool {
        self.done.json() == "false" && self.model.is_present()
    }

    pub(super) fn has_result(&self) -> bool {
        self.result.is_present()
    }

    /// The error that the document reports.
    pub(super) fn error(&self, document: &[u8]) -> Option<Failure> {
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
            return Some(rules::classify_error(document));
        }
        let error = self.choices.iter().flatten().map(|choice| choice.error).find(|error| error.is_filled())?;
        Some(rules::classify_error(error.json().as_bytes()))
    }

    /// Whether this describes a stored thing, such as a batch or a job, whose `error` is part of its history.
    fn is_record(&self) -> bool {
        match self.object.name() {
            _ if self.choices.is_some() => false,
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
        if let Some(choices) = &self.choices {
            return unless_any_is_good(choices.iter().map(openai::Choice::ending));
        }
        let candidates = self.candidates.iter().flatten();
        unless_any_is_good(candidates.map(|candidate| rules::finish_reason(candidate.finish_reason.name())))
            .or_else(|| gemini::blocked_prompt(self.prompt_feedback))
            .or_else(|| rules::finish_reason(self.stop_reason.name()))
            .or_else(|| rules::finish_reason(self.finish_reason.name()))
            .or_else(|| openai::response_ending(self.incomplete_details, self.output))
    }
}

pub(super) fn unless_any_is_good(mut endings: impl Iterator<Item = Option<Failure>>) -> Option<Failure> {
    let first = endings.next()??;
    endings.all(|ending| ending.is_some()).then_some(first)
}
