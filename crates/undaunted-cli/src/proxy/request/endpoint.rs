//! What a method and path mean to a provider.

use std::ops::Range;

use http::Method;
pub(in crate::proxy) use undaunted::dialect::Api;

use crate::config::{Cloud, Dialect};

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

/// The POSTs that we know besides those that generate, by the end of their path, under any route: providers serve one
/// another's APIs. The first match counts.
#[rustfmt::skip]
const POSTS: &[(Endpoint, &[&str])] = &[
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
        let other = || POSTS.iter().find(|(_, ends)| ends.iter().any(|end| path.ends_with(end))).map(|row| row.0);
        let known = Api::at_path(path).map(Self::Generation).or_else(other);
        match known.filter(|_| method == Method::POST) {
            _ if dialect == Dialect::Http => Self::Write,
            Some(Self::Generation(_)) if STORED.iter().any(|stored| path.contains(stored)) => Self::Write,
            Some(endpoint) => endpoint,
            None if method == Method::POST => Self::of_cloud(path),
            None => Self::Unknown,
        }
    }

    /// Bedrock's `invoke` takes each model's own format, so only its body shows whether that is Messages.
    fn of_cloud(path: &str) -> Self {
        match (cloud_of(path), path.rsplit(['/', ':']).next().unwrap_or_default()) {
            (Some(Cloud::Bedrock), "invoke" | "invoke-with-response-stream") => Self::Generation(Api::Messages),
            (Some(Cloud::Bedrock), "converse" | "converse-stream" | "count-tokens") => Self::Safe,
            (Some(Cloud::Vertex), "rawPredict" | "streamRawPredict") => {
                let is_claude = path.contains("/publishers/anthropic/") && !path.contains("/count-tokens:");
                if is_claude { Self::Generation(Api::Messages) } else { Self::Safe }
            }
            _ => Self::Unknown,
        }
    }
}

/// The API in which such a request asks for a generation, if it does.
pub(in crate::proxy) fn generation_at(dialect: Dialect, method: &Method, path: &str) -> Option<Api> {
    if let Endpoint::Generation(api) = Endpoint::of(dialect, method, path) { Some(api) } else { None }
}

/// The cloud whose clients ask at such a path.
pub(super) fn cloud_of(path: &str) -> Option<Cloud> {
    if path.starts_with("/model/") {
        Some(Cloud::Bedrock)
    } else if path.starts_with("/openai/") {
        Some(Cloud::Azure)
    } else {
        path.contains("/publishers/").then_some(Cloud::Vertex)
    }
}

/// Where the model's name lies in a path such as `/v1beta/models/NAME:generateContent` or `/model/NAME/invoke`.
pub(super) fn model_in_path(path: &str) -> Option<Range<usize>> {
    if let Some(prefix) = ["/model/", "/openai/deployments/"].into_iter().find(|prefix| path.starts_with(prefix)) {
        let rest = &path[prefix.len()..];
        // An ARN has slashes of its own, and a deployment has none.
        let length = if prefix == "/model/" { rest.rfind('/') } else { rest.find('/') };
        return Some(prefix.len()..prefix.len() + length?);
    }
    let start = path.rfind("/models/")? + "/models/".len();
    Some(start..path.rfind(':').filter(|end| *end > start)?)
}
