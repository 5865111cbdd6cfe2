//! Translates a request into another API's format.

use super::formats::{format, into_bytes, room_for};
use super::stream::Translator;
use crate::dialect::Api;
use crate::dialect::conversation::Format;
use crate::dialect::conversation::answer::Answer;
use crate::dialect::conversation::names::tool_name;
use crate::dialect::conversation::recipient::{Recipient, Setting};
use crate::dialect::conversation::request::Request;
use crate::dialect::conversation::untranslatable::{Result, Untranslatable};
use crate::dialect::json::{Json, escape};

/// Where a translated request is going.
#[derive(Debug, Clone, Copy)]
pub struct Destination<'a> {
    /// The API that the target speaks.
    pub api: Api,
    /// The model to ask for.
    pub model: &'a str,
    /// Whether the answer is to be streamed.
    pub is_stream: bool,
    /// The settings for which the target has refused this request.
    pub refused: &'a [Setting],
    /// The last turn is the assistant's, and is to be carried on whatever the client's API would make of it.
    pub is_prefill: bool,
}

/// What it takes to bring the answers to a translated request back.
#[derive(Clone)]
pub struct Translation {
    client: &'static Format,
    target: &'static Format,
    blank: Answer,
    sent: Vec<Setting>,
    changes: Vec<String>,
}

impl Translation {
    /// Reads a request of the API `from`, and writes it for `to`.
    pub fn of(from: Api, request: &[u8], to: Destination<'_>) -> Result<(Vec<u8>, Self)> {
        let (client, target) = (format(from)?, format(to.api)?);
        let body = Json::parse_object(request).ok_or_else(|| Untranslatable::new("a body that is not JSON"))?;
        let mut neutral = Request::default();
        (client.read_request)(body, &mut neutral)?;
        neutral.turns.close()?;
        neutral.is_prefill |= to.is_prefill;
        let has = |key: &str| memchr::memmem::find(request, key.as_bytes()).is_some();
        if has("\"cache_control\"") || has("\"prompt_cache_breakpoint\"") {
            neutral.drop("cache markers");
        }

        let (mut recipient, mut out) = (Recipient::new(to.model, to.is_stream, to.refused), room_for(request.len()));
        (target.write_request)(&neutral, &mut recipient, &mut out)?;

        let mut changes = vec![format!("translated from {} to {}", client.name, target.name)];
        let dropped = [&neutral.dropped[..], &recipient.dropped[..]].concat();
        changes.extend((!dropped.is_empty()).then(|| format!("dropped {}", dropped.join(", "))));
        changes.extend(recipient.changes.into_iter().map(String::from));

        let mut blank = Answer::default();
        escape(to.model, &mut blank.model);
        let names = neutral.tools.iter().map(|tool| (tool_name(tool.name).0, tool.name.0));
        blank.renamed =
            names.filter(|(alias, own)| alias != own).map(|(alias, own)| (alias.into(), own.into())).collect();
        (blank.shows_reasoning, blank.streams_usage) = (neutral.shows_reasoning, neutral.streams_usage);
        blank.echo = neutral.echo;
        Ok((into_bytes(out), Self { client, target, blank, sent: recipient.sent, changes }))
    }

    /// What was changed, in words for the report.
    pub fn changes(&self) -> &[String] {
        &self.changes
    }

    /// The setting that was sent and of which this error complains, if there is one.
    pub fn refused_setting(&self, error: &str) -> Option<Setting> {
        let error = error.to_ascii_lowercase();
        self.sent.iter().copied().find(|setting| setting.is_blamed_by(&error))
    }

    /// A translator for one attempt's answer.
    pub fn translator(&self) -> Translator {
        Translator::new(self.client, self.target, self.blank.clone().begin())
    }
}
