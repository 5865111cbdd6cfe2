//! Splits a client's URL into the base that a fallback replaces, and the path that goes with the request.

use http::{HeaderMap, Method, Uri};

use crate::config::{Cloud, Dialect, Target, base_url};
use crate::proxy::request::{Api, generation_at};

/// Where a client meant its request to go.
pub(super) struct Address {
    /// A target at its base URL.
    pub(super) target: Target,
    pub(super) path: String,
    pub(super) query: Option<String>,
}

impl Address {
    /// `told` is the base URL that the client was given, if the host knows it.
    pub(super) fn of(dialect: Dialect, method: &Method, uri: &Uri, told: Option<&str>) -> Result<Self, String> {
        let (scheme, authority) = uri.scheme().zip(uri.authority()).ok_or("the URL must be absolute")?;
        // The host's client makes a header of any user name and password.
        let origin = format!("{scheme}://{}", authority.as_str().rsplit('@').next().unwrap_or_default());
        let (path, query) = (uri.path(), uri.query());
        let api_version = query.into_iter().flat_map(|it| it.split('&')).find_map(|it| it.strip_prefix("api-version="));

        let of_cloud = (dialect != Dialect::Http).then(|| cloud_base(path, api_version.is_some())).flatten();
        let length = (of_cloud.map(|(length, _)| length))
            .or_else(|| generation_base(generation_at(dialect, method, path)?, path))
            .or_else(|| told_base(told?, path))
            .unwrap_or_else(|| usual_base(dialect, path));
        let (base, path) = path.split_at(length);
        let target = Target {
            cloud: of_cloud.map(|(_, cloud)| cloud),
            api_version: api_version.map(String::from),
            ..Target::new(base_url(&(origin + base))?)
        };
        Ok(Self { target, path: path.to_owned(), query: query.map(String::from) })
    }
}

/// The dialect of a client that has not said, from the headers that each provider's clients send.
pub(super) fn dialect_of(headers: &HeaderMap) -> Dialect {
    if headers.contains_key("anthropic-version") {
        Dialect::Anthropic
    } else if headers.contains_key("x-goog-api-key") || headers.contains_key("x-goog-api-client") {
        Dialect::Gemini
    } else {
        Dialect::OpenAi
    }
}

/// Azure's and Bedrock's clients name their model in the path, which must stay with the request.
fn cloud_base(path: &str, has_api_version: bool) -> Option<(usize, Cloud)> {
    let is_bedrock = ["/invoke", "/invoke-with-response-stream", "/converse", "/converse-stream", "/count-tokens"]
        .iter()
        .any(|end| path.ends_with(end));
    let azure = path.find("/openai/deployments/").or_else(|| path.rfind("/openai/").filter(|_| has_api_version));
    let bedrock = || path.find("/model/").filter(|_| is_bedrock);
    azure.map(|length| (length, Cloud::Azure)).or_else(|| Some((bedrock()?, Cloud::Bedrock)))
}

fn generation_base(api: Api, path: &str) -> Option<usize> {
    let last = |end| path.rfind(end);
    match api {
        Api::Chat => last("/chat/completions"),
        Api::Completions => last("/completions"),
        Api::Responses => last("/responses"),
        Api::Messages => last("/v1/messages").or_else(|| path.find("/projects/")).or_else(|| last("/messages")),
        Api::Gemini => version_in(&path[..last("/models/")?]).map(|(start, _)| start).or_else(|| last("/models/")),
    }
}

fn told_base(told: &str, path: &str) -> Option<usize> {
    let told: Uri = told.parse().ok()?;
    let base = told.path().trim_end_matches('/');
    path.strip_prefix(base).is_some_and(|rest| rest.starts_with('/')).then_some(base.len())
}

/// OpenAI's base URL ends with the version, and the others' just before it.
fn usual_base(dialect: Dialect, path: &str) -> usize {
    match (dialect, version_in(path)) {
        (Dialect::OpenAi, Some((_, end))) if end < path.len() => end,
        (Dialect::Anthropic | Dialect::Gemini, Some((start, _))) => start,
        _ => 0,
    }
}

/// Where the last segment such as `/v1` or `/v1beta` starts and ends.
fn version_in(path: &str) -> Option<(usize, usize)> {
    let (start, _) = path.rmatch_indices("/v").find(|(at, _)| path[at + 2..].starts_with(char::is_numeric))?;
    Some((start, path[start + 1..].find('/').map_or(path.len(), |length| start + 1 + length)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_split_where_its_sdk_joined_it() {
        for (dialect, base, path) in [
            (Dialect::OpenAi, "/v1", "/chat/completions"),
            (Dialect::OpenAi, "", "/chat/completions"),
            (Dialect::OpenAi, "/openai/v1", "/responses"),
            (Dialect::OpenAi, "/v1", "/threads/t/messages"),
            (Dialect::OpenAi, "/gateway", "/openai/deployments/d/chat/completions"),
            (Dialect::Anthropic, "/api", "/v1/messages"),
            (Dialect::Anthropic, "", "/v1/messages/count_tokens"),
            (Dialect::Anthropic, "", "/model/claude/invoke"),
            (Dialect::Anthropic, "/v1", "/projects/p/locations/l/publishers/anthropic/models/m:rawPredict"),
            (Dialect::Gemini, "/v2/gateway", "/v1beta/models/v2:generateContent"),
            (Dialect::Gemini, "", "/v1beta1/projects/p/locations/l/publishers/google/models/m:generateContent"),
            (Dialect::Http, "", "/v1/orders"),
        ] {
            let uri = format!("http://user:secret@a.test{base}{path}").parse().unwrap();
            let address = Address::of(dialect, &Method::POST, &uri, None).unwrap();
            assert_eq!(address.target.url.as_str().trim_end_matches('/'), format!("http://a.test{base}"));
            assert_eq!(address.path, path);
        }
    }
}
