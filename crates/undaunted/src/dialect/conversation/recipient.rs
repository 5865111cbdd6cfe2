//! The model for which a request is written, and the settings that it is spared.
//!
//! Models of one provider disagree on which settings they take. A name tells that for the well-known ones, and any
//! other says so itself, by refusing the request.

use crate::dialect::json::Json;

/// Settings that only tune an answer, so that a request which is refused for them may be sent without.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// Temperature and its kin.
    Sampling,
    /// How much to reason.
    Reasoning,
    /// That the provider enforces the tools' schemas.
    StrictTools,
    /// The request for a stream's usage.
    StreamUsage,
    /// The newer of Chat Completions' two names for the output cap.
    NewCapName,
    /// An output cap that may be more than the model can write.
    LargeCap,
}

/// A cap that every model accepts.
pub(crate) const SMALL_CAP: u64 = 4096;

impl Setting {
    /// Whether an error, in lower case, complains of it.
    pub(crate) fn is_blamed_by(self, error: &str) -> bool {
        let has = |words: &[&str]| words.iter().any(|word| error.contains(word));
        let is_of_size = || has(&["too large", "at most", "maximum", "less than", "range", "exceed"]);
        match self {
            Self::Sampling => has(&["temperature", "top_p", "top_k", "topp", "topk", "seed", "penalty"]),
            Self::Reasoning => has(&["reasoning", "thinking", "effort"]),
            Self::StrictTools => has(&["strict", "schema"]),
            Self::StreamUsage => has(&["stream_options"]),
            Self::NewCapName => has(&["max_completion_tokens"]) && !is_of_size(),
            Self::LargeCap => {
                has(&["max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens"]) && is_of_size()
            }
        }
    }
}

pub(crate) struct Recipient<'a> {
    pub(crate) model: &'a str,
    pub(crate) is_stream: bool,
    refused: &'a [Setting],
    pub(crate) sent: Vec<Setting>,
    pub(crate) dropped: Vec<&'static str>,
    /// What else was changed, in words for the report.
    pub(crate) changes: Vec<&'static str>,
}

impl<'a> Recipient<'a> {
    pub(crate) fn new(model: &'a str, is_stream: bool, refused: &'a [Setting]) -> Self {
        Self { model, is_stream, refused, sent: Vec::new(), dropped: Vec::new(), changes: Vec::new() }
    }

    /// Whether to send a setting, which is then noted as sent.
    pub(crate) fn tries(&mut self, setting: Setting) -> bool {
        let is_sent = !self.refused.contains(&setting);
        add_once(&mut self.sent, Some(setting).filter(|_| is_sent));
        is_sent
    }

    /// `value`, if the model `takes` it and has not refused it. Otherwise it is noted as dropped.
    pub(crate) fn tune<T>(&mut self, setting: Setting, name: &'static str, value: Option<T>, takes: bool) -> Option<T> {
        let value = value?;
        let is_sent = takes && self.tries(setting);
        add_once(&mut self.dropped, Some(name).filter(|_| !is_sent));
        is_sent.then_some(value)
    }

    pub(crate) fn sample<'j>(&mut self, name: &'static str, value: Json<'j>, takes: bool) -> Option<Json<'j>> {
        self.tune(Setting::Sampling, name, Some(value).filter(|value| value.is_present()), takes)
    }

    /// The output cap to send. With none, the model's own limit applies.
    pub(crate) fn cap(&mut self, tokens: Option<u64>) -> Option<u64> {
        tokens.filter(|tokens| *tokens <= SMALL_CAP).or_else(|| self.tune(Setting::LargeCap, "the cap", tokens, true))
    }

    pub(crate) fn note(&mut self, change: &'static str) {
        add_once(&mut self.changes, Some(change));
    }
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: Option<T>) {
    list.extend(item.filter(|item| !list.contains(item)));
}

/// The version in a model's name, if it is of this family: `(4, 5)` for `us.anthropic.claude-opus-4-5-20251101-v1:0`.
pub(crate) fn version(model: &str, family: &str) -> Option<(u8, u8)> {
    let number = |word: &str| word.trim_end_matches('o').parse().ok().filter(|_| word.len() <= 2);
    let mut words = model.split_once(family)?.1.split(['-', '.', '@', '_']).skip_while(|word| number(word).is_none());
    Some((number(words.next()?)?, words.next().and_then(number).unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_found_wherever_a_provider_puts_it_and_a_date_is_none() {
        for (model, family, expected) in [
            ("us.anthropic.claude-opus-4-5-20251101-v1:0", "claude", Some((4, 5))),
            ("claude-3-5-haiku@20241022", "claude", Some((3, 5))),
            ("claude-sonnet-4-20250514", "claude", Some((4, 0))),
            ("models/gemini-3.6-flash", "gemini", Some((3, 6))),
            ("gpt-4o-mini", "gpt", Some((4, 0))),
            ("gpt-oss-120b", "gpt", None),
            ("claude-next", "claude", None),
            ("llama-4", "claude", None),
        ] {
            assert_eq!(version(model, family), expected, "{model}");
        }
    }
}
