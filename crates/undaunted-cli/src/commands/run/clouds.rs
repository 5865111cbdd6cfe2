//! The variables through which clients of Azure, Bedrock and Vertex choose their base URL.
//!
//! These clients work their URL out from a region, and some sign it, so one that is unset is set only where the
//! environment shows what it would have been.

use crate::config::{AwsKeys, Cloud, Credential, Target, aws_region, base_url, regional_bedrock_url, variable};

/// Each variable, the route whose fallbacks and policy its calls get, and how its requests are addressed.
const VARIABLES: [(&str, &str, Option<Cloud>); 8] = [
    ("AZURE_OPENAI_ENDPOINT", "openai", None),
    ("AWS_BEDROCK_BASE_URL", "openai", Some(Cloud::Bedrock)),
    ("ANTHROPIC_FOUNDRY_BASE_URL", "anthropic", None),
    ("ANTHROPIC_BEDROCK_BASE_URL", "anthropic", Some(Cloud::Bedrock)),
    ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "anthropic", Some(Cloud::Bedrock)),
    ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "anthropic", Some(Cloud::Bedrock)),
    ("ANTHROPIC_VERTEX_BASE_URL", "anthropic", Some(Cloud::Vertex)),
    ("GOOGLE_VERTEX_BASE_URL", "gemini", Some(Cloud::Vertex)),
];

/// For each variable that is in use with this route, its primary, or why its calls cannot be protected.
pub(super) fn primaries(route: &str) -> impl Iterator<Item = (&'static str, Result<Target, String>)> {
    let own = VARIABLES.into_iter().filter(move |(_, its_route, _)| *its_route == route);
    own.filter_map(|(name, _, cloud)| {
        let target = variable(name).map(|url| base_url(&url).map(Target::new)).or_else(|| implied(name))?;
        Some((name, target.and_then(|target| checked(name, cloud, target))))
    })
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| !matches!(&*value.to_lowercase(), "false" | "0" | "no"))
}

fn implied(name: &str) -> Option<Result<Target, String>> {
    match name {
        "ANTHROPIC_BEDROCK_BASE_URL" | "AWS_ENDPOINT_URL_BEDROCK_RUNTIME" => {
            let is_used = is_on("AWS_BEARER_TOKEN_BEDROCK") || is_on("CLAUDE_CODE_USE_BEDROCK");
            let chosen =
                ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_USE_FIPS_ENDPOINT", "AWS_PROFILE"];
            regional_bedrock_url().filter(|_| is_used && !chosen.into_iter().any(is_on)).map(|url| Ok(Target::new(url)))
        }
        "ANTHROPIC_VERTEX_BASE_URL" if is_on("ANTHROPIC_VERTEX_PROJECT_ID") => {
            let target = base_url("https://aiplatform.googleapis.com/v1").map(Target::new);
            Some(target.map(|target| Target { follows_location: true, ..target }))
        }
        "GOOGLE_VERTEX_BASE_URL" if is_on("GOOGLE_GENAI_USE_VERTEXAI") => Some(Err(FORGETS_PROJECT.to_owned())),
        _ => None,
    }
}

const FORGETS_PROJECT: &str = "Google's SDK forgets a project from the environment when it is given another URL; \
    pass `project` and `location` in code, and export this variable as https://LOCATION-aiplatform.googleapis.com/";

fn checked(name: &str, cloud: Option<Cloud>, target: Target) -> Result<Target, String> {
    match cloud {
        Some(Cloud::Bedrock) => match AwsKeys::in_environment().filter(|_| cfg!(feature = "aws")) {
            Some(keys) => Ok(Target { credential: Some(Credential::Resigned(keys)), ..target }),
            None if aws_region(&target.url).is_none() || is_on("AWS_BEARER_TOKEN_BEDROCK") => Ok(target),
            None => {
                Err("the proxy must sign them for AWS, so export AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into())
            }
        },
        // Only with exactly this ending does the SDK keep a project from the environment.
        _ if name == "GOOGLE_VERTEX_BASE_URL" && variable(name).is_some_and(|url| url.ends_with(".googleapis.com")) => {
            Err(FORGETS_PROJECT.to_owned())
        }
        _ => Ok(target),
    }
}
