//! What a method and path mean to a provider.

use std::ops::Range;

use http::Method;

use crate::config::Dialect;

/// A generation API. Each streams in its own way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::proxy) enum Api {
    Chat,
    Completions,
    Responses,
    Messages,
    Gemini,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Endpoint {
    Generation(Api),
    /// Harmless to repeat.
    Safe,
    /// Creates or changes something, or is not known not to.
    Write,
}

/// The POSTs that we know, by dialect and the end of their path. The first match counts.
const POSTS: &[(Dialect, &str, Endpoint)] = &[
    (Dialect::OpenAi, "/chat/completions", Endpoint::Generation(Api::Chat)),
    (Dialect::OpenAi, "/completions", Endpoint::Generation(Api::Completions)),
    (Dialect::OpenAi, "/responses", Endpoint::Generation(Api::Responses)),
    (Dialect::OpenAi, "/responses/compact", Endpoint::Safe),
    (Dialect::OpenAi, "/responses/input_tokens", Endpoint::Safe),
    (Dialect::OpenAi, "/embeddings", Endpoint::Safe),
    (Dialect::OpenAi, "/moderations", Endpoint::Safe),
    (Dialect::OpenAi, "/rerank", Endpoint::Safe),
    (Dialect::OpenAi, "/audio/speech", Endpoint::Safe),
    (Dialect::OpenAi, "/audio/transcriptions", Endpoint::Safe),
    (Dialect::OpenAi, "/audio/translations", Endpoint::Safe),
    (Dialect::OpenAi, "/search", Endpoint::Safe),
    (Dialect::Anthropic, "/messages", Endpoint::Generation(Api::Messages)),
    (Dialect::Anthropic, "/messages/count_tokens", Endpoint::Safe),
    (Dialect::Gemini, ":generateContent", Endpoint::Generation(Api::Gemini)),
    (Dialect::Gemini, ":streamGenerateContent", Endpoint::Generation(Api::Gemini)),
    (Dialect::Gemini, ":countTokens", Endpoint::Safe),
    (Dialect::Gemini, ":computeTokens", Endpoint::Safe),
    (Dialect::Gemini, ":embedContent", Endpoint::Safe),
    (Dialect::Gemini, ":batchEmbedContents", Endpoint::Safe),
    (Dialect::Gemini, ":fetchPredictOperation", Endpoint::Safe),
];

impl Endpoint {
    pub(super) fn of(dialect: Dialect, method: &Method, path: &str) -> Self {
        if method.is_idempotent() {
            return Self::Safe;
        }
        let path = path.trim_end_matches('/');
        let known = POSTS.iter().find(|(its, end, _)| *its == dialect && method == Method::POST && path.ends_with(end));
        known.map_or(Self::Write, |(_, _, endpoint)| *endpoint)
    }
}

/// Where the model's name lies in a Gemini path such as `/v1beta/models/NAME:generateContent`.
pub(super) fn model_in_path(path: &str) -> Option<Range<usize>> {
    let start = path.rfind("/models/")? + "/models/".len();
    Some(start..path.rfind(':').filter(|end| *end > start)?)
}
