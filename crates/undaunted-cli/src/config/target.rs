//! One place to which a route's calls can go.

use serde::Deserialize;
use undaunted::Prices;
use undaunted::dialect::Api;
use url::{Position, Url};

use super::cloud::{Cloud, aws_region};
use super::context::Context;
use super::credential::{self, Credential, SigV4Table};
use super::dialect::Dialect;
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
    pub(crate) credential: Option<Credential>,
    pub(crate) prices: Option<Prices>,
    /// Its own format. Without one, it is sent whatever the client speaks.
    pub(crate) dialect: Option<Dialect>,
    /// The only one of OpenAI's two APIs that it serves.
    pub(crate) api: Option<Api>,
    pub(crate) cloud: Option<Cloud>,
    /// For Azure's dated API, in place of its `v1`.
    pub(crate) api_version: Option<String>,
    /// Its host is Vertex's for whichever location a request names.
    pub(crate) follows_location: bool,
}

impl Target {
    /// A target that takes the caller's request as it is, named after its host.
    pub(crate) fn new(url: Url) -> Self {
        let name = url[Position::BeforeHost..Position::AfterPort].to_owned();
        let (model, api_key, credential, prices, dialect, api, cloud, api_version) = Default::default();
        Self {
            name,
            url,
            model,
            api_key,
            credential,
            prices,
            dialect,
            api,
            cloud,
            api_version,
            follows_location: false,
        }
    }

    /// The API in which it is asked what a client asks in `api`.
    pub(crate) fn api_for(&self, api: Api) -> Api {
        match (self.dialect, api) {
            (Some(Dialect::Anthropic), _) => Api::Messages,
            (Some(Dialect::Gemini), _) => Api::Gemini,
            (Some(Dialect::OpenAi), Api::Messages | Api::Gemini) => self.api.unwrap_or(Api::Chat),
            (_, Api::Chat | Api::Responses) => self.api.unwrap_or(api),
            _ => api,
        }
    }

    /// Whether it is sent a credential of its own, and so none of the caller's.
    pub(crate) fn has_own_credential(&self) -> bool {
        self.api_key.is_some() || matches!(self.credential, Some(Credential::Command(_) | Credential::Signed { .. }))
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
    api_key_command: Option<Vec<String>>,
    sigv4: Option<SigV4Table>,
    prices: Option<Prices>,
    dialect: Option<Dialect>,
    api: Option<OpenAiApi>,
    cloud: Option<Cloud>,
    api_version: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OpenAiApi {
    Chat,
    Responses,
}

impl TargetTable {
    /// Resolves the table at `key`, which follows the targets in `earlier` on a route of the dialect `route`.
    pub(super) fn resolve(
        self,
        key: &str,
        route: Dialect,
        earlier: &[Target],
        context: &Context<'_>,
    ) -> Result<Target, ConfigError> {
        let error = |field: &str, cause: &str| context.source.error(&format!("{key}.{field}"), cause);
        for (field, text) in [("name", &self.name), ("model", &self.model)] {
            if text.as_ref().is_some_and(|text| text.trim().is_empty() || text.contains(char::is_control)) {
                return Err(error(field, "it must be one line of text"));
            }
        }
        let plain = Target::new(base_url(&self.url).map_err(|cause| error("url", &cause))?);
        let cloud = self.cloud.or(Cloud::at(&plain.url).filter(|_| route != Dialect::Http));
        let dialect = self.dialect(route, cloud).map_err(|(field, cause)| error(field, cause))?;
        let credential = match (&self.api_key_env, self.api_key_command, self.sigv4) {
            (_, None, None) => None,
            (None, Some(command), None) => {
                Some(Credential::Command(credential::checked(command).map_err(|it| error("api_key_command", &it))?))
            }
            (None, None, Some(table)) => {
                table.resolve(aws_region(&plain.url), context.environment).map_err(|cause| error("sigv4", &cause))?
            }
            (.., sigv4) => {
                let field = if sigv4.is_some() { "sigv4" } else { "api_key_command" };
                return Err(error(field, "give only one of `api_key_env`, `api_key_command` and `sigv4`"));
            }
        };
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
            credential,
            prices: self.prices,
            dialect,
            api: self.api.map(|api| if matches!(api, OpenAiApi::Chat) { Api::Chat } else { Api::Responses }),
            cloud,
            api_version: self.api_version,
            follows_location: false,
        })
    }

    /// Its own dialect, or the field that contradicts it and why.
    fn dialect(&self, route: Dialect, cloud: Option<Cloud>) -> Result<Option<Dialect>, (&'static str, &'static str)> {
        let is_claude = |model: &String| model.starts_with("claude");
        let dialect = self.dialect.or(match cloud {
            Some(Cloud::Azure) => Some(Dialect::OpenAi),
            Some(Cloud::Bedrock) => Some(Dialect::Anthropic),
            Some(Cloud::Vertex) if self.model.as_ref().map_or(route == Dialect::Anthropic, is_claude) => {
                Some(Dialect::Anthropic)
            }
            Some(Cloud::Vertex) => Some(Dialect::Gemini),
            None => None,
        });
        match (route, dialect.unwrap_or(route)) {
            (Dialect::Http, own) if own != Dialect::Http => {
                Err((if self.dialect.is_some() { "dialect" } else { "cloud" }, "the http dialect cannot be translated"))
            }
            (_, Dialect::Http) if route != Dialect::Http => Err(("dialect", "it must be openai, anthropic or gemini")),
            (_, own) if self.api.is_some() && own != Dialect::OpenAi => {
                Err(("api", "only the openai dialect has two APIs"))
            }
            _ if self.api_version.is_some() && cloud != Some(Cloud::Azure) => {
                Err(("api_version", "it is for `cloud = \"azure\"`"))
            }
            _ => Ok(dialect),
        }
    }
}
