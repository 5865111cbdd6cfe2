//! `--fallback PROVIDER/MODEL`: a target made from the variables that the provider's own SDK reads.

use miette::miette;
use url::Url;

use super::cloud::{Cloud, aws_region};
use super::credential::{AwsKeys, AwsSource, Credential};
use super::dialect::Dialect;
use super::route::Route;
use super::secret::Secret;
use super::target::{Target, base_url};

#[derive(Debug)]
struct Provider {
    name: &'static str,
    dialect: Dialect,
    cloud: Option<Cloud>,
    urls: &'static [&'static str],
    keys: &'static [&'static str],
}

#[rustfmt::skip]
const PROVIDERS: [Provider; 5] = [
    Provider { name: "openai", dialect: Dialect::OpenAi, cloud: None,
        urls: &["OPENAI_BASE_URL", "OPENAI_API_BASE"], keys: &["OPENAI_API_KEY"] },
    Provider { name: "anthropic", dialect: Dialect::Anthropic, cloud: None,
        urls: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"], keys: &["ANTHROPIC_API_KEY"] },
    Provider { name: "gemini", dialect: Dialect::Gemini, cloud: None,
        urls: &["GOOGLE_GEMINI_BASE_URL"], keys: &["GOOGLE_API_KEY", "GEMINI_API_KEY"] },
    Provider { name: "azure", dialect: Dialect::OpenAi, cloud: Some(Cloud::Azure),
        urls: &["AZURE_OPENAI_ENDPOINT"], keys: &["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"] },
    Provider { name: "bedrock", dialect: Dialect::Anthropic, cloud: Some(Cloud::Bedrock),
        urls: &["ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"],
        keys: &["AWS_BEARER_TOKEN_BEDROCK"] },
];

#[derive(Debug, clap::Args)]
pub(crate) struct FallbackArgs {
    /// A model to fall back to, such as anthropic/claude-sonnet-4-5. The provider is openai, anthropic, gemini, azure
    /// or bedrock, and its key is read from its usual variable. Repeat the flag for more fallbacks, in order
    #[arg(long = "fallback", value_name = "PROVIDER/MODEL", value_parser = Fallback::parse)]
    fallbacks: Vec<Fallback>,
}

#[derive(Debug, Clone)]
pub(super) struct Fallback {
    provider: &'static Provider,
    model: String,
}

/// The value of a variable; an empty one counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

/// Bedrock's endpoint in the region that AWS's variables name.
pub(crate) fn regional_bedrock_url() -> Option<Url> {
    format!("https://bedrock-runtime.{}.amazonaws.com", region()?).parse().ok()
}

fn region() -> Option<String> {
    let is_region = |name: &String| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION")).filter(is_region)
}

impl FallbackArgs {
    /// Adds the fallbacks to the providers' own routes, after any that the file gives them.
    pub(crate) fn add_to(&self, routes: &mut [Route]) -> miette::Result<()> {
        for fallback in &self.fallbacks {
            let name = fallback.name();
            let target = fallback.target(routes).map_err(|cause| miette!("--fallback {name}: {cause}"))?;
            let is_providers = |route: &Route| PROVIDERS.iter().any(|it| it.cloud.is_none() && it.name == route.name);
            for route in routes.iter_mut().filter(|route| is_providers(route) && route.dialect != Dialect::Http) {
                if route.targets.iter().all(|target| target.name != name) {
                    route.targets.push(target.clone());
                }
            }
        }
        Ok(())
    }
}

impl Fallback {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let (name, model) =
            text.split_once('/').ok_or("give a provider and a model, such as anthropic/claude-sonnet-4-5")?;
        let name = if name == "google" { "gemini" } else { name };
        let provider = PROVIDERS.iter().find(|provider| provider.name == name).ok_or(
            "the provider must be openai, anthropic, gemini, azure or bedrock; any other is a target in undaunted.toml",
        )?;
        if model.trim().is_empty() || model.contains(char::is_control) {
            return Err("the model must be one line of text".to_owned());
        }
        Ok(Self { provider, model: model.to_owned() })
    }

    pub(super) fn provider_name(&self) -> &'static str {
        self.provider.name
    }

    fn name(&self) -> String {
        format!("{}/{}", self.provider.name, self.model)
    }

    pub(super) fn target(&self, routes: &[Route]) -> Result<Target, String> {
        let Provider { name, dialect, cloud, urls, keys } = *self.provider;
        let first_set = |names: &[&'static str]| names.iter().copied().find(|name| variable(name).is_some());
        // Wherever the agent's own calls to this provider go.
        let mut target = match (first_set(urls), cloud) {
            (Some(url), _) => {
                Target::new(base_url(&variable(url).unwrap_or_default()).map_err(|it| format!("{url}: {it}"))?)
            }
            (None, Some(Cloud::Bedrock)) => Target::new(regional_bedrock_url().ok_or("set AWS_REGION")?),
            (None, Some(_)) => return Err(format!("set {}", urls[0])),
            (None, None) => routes.iter().find(|route| route.name == name).ok_or("it has no route")?.targets[0].clone(),
        };
        if target.api_key.is_none() && target.credential.is_none() {
            let region = aws_region(&target.url).map(String::from).or_else(region);
            match (first_set(keys), AwsKeys::in_environment().zip(region).filter(|_| cloud == Some(Cloud::Bedrock))) {
                (Some(key), _) => target.api_key = Some(Secret::new(key, std::env::var_os(key))?),
                (None, Some((keys, region))) => {
                    target.credential = Some(Credential::Signed { keys: AwsSource::Keys(keys), region });
                }
                (None, None) if cloud == Some(Cloud::Bedrock) => {
                    return Err(format!("set {}, or AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION", keys[0]));
                }
                (None, None) => return Err(format!("set {} to its key", keys.join(" or "))),
            }
        }
        Ok(Target {
            name: self.name(),
            model: Some(self.model.clone()),
            dialect: target.dialect.or(Some(dialect)),
            cloud: target.cloud.or(cloud),
            api_version: target.api_version.clone().or(variable("OPENAI_API_VERSION")),
            prices: None,
            ..target
        })
    }
}
