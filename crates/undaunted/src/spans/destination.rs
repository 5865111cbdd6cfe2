//! Where a target is.

use std::borrow::Cow;

use serde::Deserialize;

/// The conventions' name for the provider at each host, or at any host that ends so.
const PROVIDERS: [(&str, &str); 13] = [
    ("api.openai.com", "openai"),
    ("api.anthropic.com", "anthropic"),
    ("generativelanguage.googleapis.com", "gcp.gemini"),
    ("aiplatform.googleapis.com", "gcp.vertex_ai"),
    (".rep.googleapis.com", "gcp.vertex_ai"),
    (".openai.azure.com", "azure.ai.openai"),
    (".services.ai.azure.com", "azure.ai.inference"),
    ("api.cohere.com", "cohere"),
    ("api.deepseek.com", "deepseek"),
    ("api.groq.com", "groq"),
    ("api.mistral.ai", "mistral_ai"),
    ("api.perplexity.ai", "perplexity"),
    ("api.x.ai", "x_ai"),
];

/// What a front knows of one of a call's targets. The default is one of which it knows nothing.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Destination<'a> {
    origin: Option<Cow<'a, str>>,
    pub(super) model: Option<Cow<'a, str>>,
}

impl<'a> Destination<'a> {
    /// The target at a scheme, host and port. Of a whole URL, no more than that is used.
    pub fn at(origin: &'a str) -> Self {
        Self { origin: Some(origin.into()), model: None }
    }

    /// Sets the model that this target is asked for.
    #[must_use]
    pub fn with_model(self, model: impl Into<Option<&'a str>>) -> Self {
        Self { model: model.into().map(Into::into), ..self }
    }

    pub(super) fn host_and_port(&self) -> Option<(&str, u16)> {
        let (scheme, rest) = self.origin.as_deref()?.split_once("://")?;
        let authority = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
        let with_port = authority.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) = with_port.unwrap_or((authority, if scheme == "http" { 80 } else { 443 }));
        Some((host.trim_matches(['[', ']']), port))
    }
}

pub(super) fn provider_at(host: &str) -> Option<&'static str> {
    let is_bedrock = host.starts_with("bedrock") && host.ends_with(".amazonaws.com");
    PROVIDERS.iter().find(|(end, _)| host.ends_with(end)).map(|(_, name)| *name).or(is_bedrock.then_some("aws.bedrock"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_host_and_port_of_a_url_are_used() {
        for (url, expected) in [
            ("https://api.openai.com", Some(("api.openai.com", 443))),
            ("http://localhost", Some(("localhost", 80))),
            ("http://[::1]:8080", Some(("::1", 8080))),
            ("https://[::1]", Some(("::1", 443))),
            ("https://user:secret@example.com:8443/secret?key=secret", Some(("example.com", 8443))),
            ("secret", None),
        ] {
            assert_eq!(Destination::at(url).host_and_port(), expected);
        }
    }
}
