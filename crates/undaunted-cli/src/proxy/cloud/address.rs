//! Where a target serves an API, and what it wants around the request.

use http::{HeaderMap, HeaderValue};
use serde_json::{Map, Value};
use undaunted::dialect::Api;
use undaunted::dialect::json::Object;

use crate::config::{Cloud, Target};
use crate::proxy::path::segment;

/// Betas that only Anthropic's own API knows. Bedrock refuses a request that names one.
const FIRST_PARTY_BETAS: [&str; 3] = ["oauth-", "claude-code-", "prompt-caching"];

pub(in crate::proxy) struct Address<'a> {
    pub(in crate::proxy) target: &'a Target,
    pub(in crate::proxy) api: Api,
    pub(in crate::proxy) model: &'a str,
    pub(in crate::proxy) is_stream: bool,
}

impl Address<'_> {
    /// The whole path, with its query.
    pub(in crate::proxy) fn path(&self) -> String {
        let root = self.target.url.path().trim_end_matches('/');
        let model = segment(self.model.strip_prefix("models/").unwrap_or(self.model));
        let choose = |stream: &'static str, whole: &'static str| if self.is_stream { stream } else { whole };
        let generate = choose("streamGenerateContent?alt=sse", "generateContent");
        let under = |version: &str| if root.contains("/v1") { root.to_owned() } else { format!("{root}/{version}") };
        match (self.api, self.target.cloud) {
            (Api::Messages, Some(Cloud::Bedrock)) => {
                format!("{root}/model/{model}/{}", choose("invoke-with-response-stream", "invoke"))
            }
            (Api::Messages, Some(Cloud::Vertex)) => {
                format!(
                    "{}/publishers/anthropic/models/{model}:{}",
                    under("v1"),
                    choose("streamRawPredict", "rawPredict")
                )
            }
            (Api::Messages, _) => format!("{}/v1/messages", root.trim_end_matches("/v1")),
            (Api::Gemini, Some(Cloud::Vertex)) => {
                format!("{}/publishers/google/models/{model}:{generate}", under("v1"))
            }
            (Api::Gemini, _) if root.rsplit('/').next().is_some_and(|last| last.starts_with("v1")) => {
                format!("{root}/models/{model}:{generate}")
            }
            (Api::Gemini, _) => format!("{root}/v1beta/models/{model}:{generate}"),
            (_, Some(Cloud::Azure)) => self.azure_path(root, &model),
            _ => format!("{root}/{}", self.openai_endpoint()),
        }
    }

    fn azure_path(&self, root: &str, deployment: &str) -> String {
        let (resource, endpoint) = (root.split("/openai").next().unwrap_or(root), self.openai_endpoint());
        match self.target.api_version.as_deref().map(segment) {
            None => format!("{resource}/openai/v1/{endpoint}"),
            Some(version) if self.api == Api::Responses => {
                format!("{resource}/openai/{endpoint}?api-version={version}")
            }
            Some(version) => format!("{resource}/openai/deployments/{deployment}/{endpoint}?api-version={version}"),
        }
    }

    fn openai_endpoint(&self) -> &'static str {
        match self.api {
            Api::Responses => "responses",
            Api::Completions => "completions",
            _ => "chat/completions",
        }
    }

    /// The members to set in `request` for this target, where null removes one. Anthropic's API takes in `headers`
    /// what its clouds take in the body.
    pub(in crate::proxy) fn envelope(&self, request: &Object<'_>, headers: &mut HeaderMap) -> Map<String, Value> {
        let mut members = Map::new();
        let mut set = |key: &str, value: Value| members.insert(key.to_owned(), value);
        let (cloud, model) = (self.target.cloud.filter(|cloud| *cloud != Cloud::Azure), Value::from(self.model));
        match self.api {
            Api::Gemini => return members,
            Api::Messages => set("model", if cloud.is_some() { Value::Null } else { model }),
            _ => return Map::from_iter([("model".to_owned(), model)]),
        };
        let in_header =
            headers.get_all("anthropic-beta").iter().filter_map(|it| it.to_str().ok()).flat_map(|it| it.split(','));
        let mut betas: Vec<String> =
            request.get("anthropic_beta").and_then(|it| serde_json::from_slice(it).ok()).unwrap_or_default();
        betas.extend(in_header.map(|beta| beta.trim().to_owned()));
        betas.retain(|beta| cloud.is_none() || !FIRST_PARTY_BETAS.iter().any(|own| beta.starts_with(own)));
        headers.remove("anthropic-beta");

        let is_bedrock = cloud == Some(Cloud::Bedrock);
        set("stream", (self.is_stream && !is_bedrock).then_some(true).into());
        // The first version goes by another name at each cloud. A client that asks for a later one gets it anywhere.
        let in_header = headers.remove("anthropic-version").and_then(|version| version.to_str().ok().map(String::from));
        let asked = request.text("anthropic_version").map(String::from).or(in_header);
        let first = match cloud {
            None => "2023-06-01",
            Some(Cloud::Bedrock) => "bedrock-2023-05-31",
            Some(_) => "vertex-2023-10-16",
        };
        let version = asked.as_deref().filter(|version| !version.contains("2023-")).unwrap_or(first);
        set("anthropic_version", cloud.map(|_| version).into());
        set("anthropic_beta", (is_bedrock && !betas.is_empty()).then(|| betas.clone()).into());
        if let Some(betas) = HeaderValue::try_from(betas.join(",")).ok().filter(|it| !is_bedrock && !it.is_empty()) {
            headers.insert("anthropic-beta", betas);
        }
        if let Some(version) = HeaderValue::try_from(version).ok().filter(|_| cloud.is_none()) {
            headers.insert("anthropic-version", version);
        }
        members
    }
}

/// The host that serves the location which a Vertex path names.
pub(in crate::proxy) fn vertex_host(path: &str) -> Option<String> {
    match path.split_once("/locations/")?.1.split('/').next()? {
        "global" => Some("aiplatform.googleapis.com".to_owned()),
        location @ ("us" | "eu") => Some(format!("aiplatform.{location}.rep.googleapis.com")),
        location if location.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') => {
            Some(format!("{location}-aiplatform.googleapis.com"))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_chooses_among_googles_hosts_and_no_other() {
        let host = |location: &str| vertex_host(&format!("/projects/p/locations/{location}/publishers/anthropic"));
        assert_eq!(host("us-east5").unwrap(), "us-east5-aiplatform.googleapis.com");
        assert_eq!(host("eu").unwrap(), "aiplatform.eu.rep.googleapis.com");
        assert_eq!(host("global").unwrap(), "aiplatform.googleapis.com");
        assert_eq!(host("a.test:1@b"), None);
    }
}
