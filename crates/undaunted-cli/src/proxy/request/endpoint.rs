//! What a method and path mean to a provider.

use std::ops::Range;

use http::Method;
pub(in crate::proxy) use undaunted::dialect::Api;

use crate::config::Dialect;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Endpoint {
    Generation(Api),
    /// Harmless to repeat.
    Safe,
    /// Known to create something, so that nobody should repeat it.
    Write,
    /// We do not repeat it, and leave its client to do as it would without us.
    Unknown,
}

/// The POSTs that we know, by the end of their path, under any route: providers serve one another's APIs.
/// The first match counts.
#[rustfmt::skip]
const POSTS: &[(Endpoint, &[&str])] = &[
    (Endpoint::Generation(Api::Chat), &["/chat/completions"]),
    (Endpoint::Generation(Api::Completions), &["/completions"]),
    (Endpoint::Generation(Api::Responses), &["/responses"]),
    (Endpoint::Generation(Api::Messages), &["/messages"]),
    (Endpoint::Generation(Api::Gemini), &[":generateContent", ":streamGenerateContent"]),
    (Endpoint::Safe, &[
        "/responses/compact", "/responses/input_tokens", "/messages/count_tokens", "/embeddings", "/embedding",
        "/embed", "/moderations", "/rerank", "/reranking", "/classify", "/decisions", "/search", "/ocr", "/tokenize",
        "/detokenize", "/audio/speech", "/audio/transcriptions", "/audio/translations", "/images/generations",
        "/images/edits", "/images/variations", "/content_provenance_checks", "/graders/run", "/graders/validate",
        ":countTokens", ":computeTokens", ":embedContent", ":batchEmbedContents", ":predict", ":fetchPredictOperation",
    ]),
    // Each of these starts work that is paid for, or adds to something that is stored.
    (Endpoint::Write, &[
        "/batches", "/file_batches", "/fine_tuning/jobs", "/files", "/uploads", "/assistants", "/threads", "/runs",
        "/submit_tool_outputs", "/conversations", "/items", "/vector_stores", "/containers", "/videos", "/remix",
        "/videos/edits", "/videos/extensions", "/events", "/invocations", "/cachedContents", "/tunedModels",
        "/tuningJobs", "/batchPredictionJobs", ":batchGenerateContent", ":asyncBatchEmbedContent",
        ":predictLongRunning",
    ]),
];

/// A `/messages` or `/responses` below one of these is added to a stored thing.
const STORED: &[&str] = &["/threads/", "/conversations/", "/sessions/"];

impl Endpoint {
    pub(super) fn of(dialect: Dialect, method: &Method, path: &str) -> Self {
        if method.is_idempotent() {
            return Self::Safe;
        }
        let path = path.trim_end_matches('/');
        let known = POSTS.iter().find(|(_, ends)| ends.iter().any(|end| path.ends_with(end)));
        match known.filter(|_| method == Method::POST) {
            _ if dialect == Dialect::Http => Self::Write,
            Some((Self::Generation(_), _)) if STORED.iter().any(|stored| path.contains(stored)) => Self::Write,
            Some((endpoint, _)) => *endpoint,
            None => Self::Unknown,
        }
    }
}

/// Where the model's name lies in a Gemini path such as `/v1beta/models/NAME:generateContent`.
pub(super) fn model_in_path(path: &str) -> Option<Range<usize>> {
    let start = path.rfind("/models/")? + "/models/".len();
    Some(start..path.rfind(':').filter(|end| *end > start)?)
}
