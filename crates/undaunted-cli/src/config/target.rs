//! One place to which a route's calls can go.

use serde::Deserialize;
use undaunted::Prices;
use url::{Position, Url};

use super::context::Context;
use super::secret::Secret;
use super::source::ConfigError;

#[derive(Debug, Clone)]
pub(crate) struct Target {
    /// What headers, logs and metrics call it. It is unique in its route, and valid in a header.
    pub(crate) name: String,
    /// The base URL that an SDK would have used. It has no credentials, query or fragment.
    pub(crate) url: Url,
    /// The model to ask for, in place of the caller's.
    pub(crate) model: Option<String>,
    /// The key to send, in place of the caller's.
    pub(crate) api_key: Option<Secret>,
    pub(crate) prices: Option<Prices>,
}

impl Target {
    /// A target that takes the caller's request as it is, named after its host.
    pub(crate) fn new(url: Url) -> Self {
        let name = url[Position::BeforeHost..Position::AfterPort].to_owned();
        Self { name, url, model: None, api_key: None, prices: None }
    }
}

/// Parses a base URL. An error never repeats the text, which may hold a key.
pub(crate) fn base_url(text: &str) -> Result<Url, String> {
    const SCHEMES: &str = "the URL must begin with http:// or https://";
    match Url::parse(text) {
        Err(url::ParseError::RelativeUrlWithoutBase) => Err(SCHEMES.to_owned()),
        Err(cause) => Err(format!("not a valid URL: {cause}")),
        Ok(url) if !matches!(url.scheme(), "http" | "https") => Err(SCHEMES.to_owned()),
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            Err("the URL must hold no user name or password".to_owned())
        }
        Ok(url) if url.query().is_some() || url.fragment().is_some() => {
            Err("a base URL ends with its path, so it can have no ? or #".to_owned())
        }
        Ok(url) => match url.as_str().parse::<http::Uri>() {
            Ok(_) => Ok(url),
            Err(cause) => Err(format!("not a valid URL: {cause}")),
        },
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { url = \"https://…\" }")]
pub(super) struct TargetTable {
    url: String,
    name: Option<String>,
    model: Option<String>,
    api_key_env: Option<String>,
    prices: Option<Prices>,
}

impl TargetTable {
    /// Resolves the table at `key`, which follows the targets in `earlier`.
    pub(super) fn resolve(self, key: &str, earlier: &[Target], context: &Context<'_>) -> Result<Target, ConfigError> {
        let error = |field: &str, cause: &str| context.source.error(&format!("{key}.{field}"), cause);
        for (field, text) in [("name", &self.name), ("model", &self.model)] {
            if text.as_ref().is_some_and(|text| text.trim().is_empty() || text.contains(char::is_control)) {
                return Err(error(field, "it must be one line of text"));
            }
        }
        let plain = Target::new(base_url(&self.url).map_err(|cause| error("url", &cause))?);
        let is_taken = |name: &str| earlier.iter().any(|target| target.name == name);
        let name = match (self.name, &self.model) {
            (Some(name), _) if is_taken(&name) => return Err(error("name", "an earlier target has the same name")),
            (Some(name), _) => name,
            (None, Some(model)) => format!("{}/{model}", plain.name),
            (None, None) => plain.name,
        };
        let api_key = context.environment.key(self.api_key_env.as_deref());
        Ok(Target {
            name: if is_taken(&name) { format!("{name}#{}", earlier.len() + 1) } else { name },
            url: plain.url,
            model: self.model,
            api_key: api_key.map_err(|cause| error("api_key_env", &cause))?,
            prices: self.prices,
        })
    }
}
