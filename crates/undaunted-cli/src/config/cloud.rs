//! Clouds, which serve the providers' APIs under paths and credentials of their own.

use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cloud {
    Azure,
    Bedrock,
    Vertex,
}

impl Cloud {
    /// The cloud whose own endpoint this is. Their imitations of other APIs, such as `/openai/v1`, are not.
    pub(crate) fn at(url: &Url) -> Option<Self> {
        let (host, path) = (url.host_str()?, url.path().trim_end_matches('/'));
        if path.is_empty() && [".openai.azure.com", ".cognitiveservices.azure.com"].iter().any(|it| host.ends_with(it))
        {
            Some(Self::Azure)
        } else if path.is_empty() && aws_region(url).is_some() && host.contains("bedrock-runtime") {
            Some(Self::Bedrock)
        } else {
            let is_vertex = host.ends_with(".googleapis.com") && host.contains("aiplatform");
            (is_vertex && path.rsplit('/').nth(1) == Some("locations")).then_some(Self::Vertex)
        }
    }
}

/// The region in a host such as `bedrock-runtime.us-east-1.amazonaws.com`.
pub(crate) fn aws_region(url: &Url) -> Option<&str> {
    let host = url.host_str().filter(|host| host.ends_with(".amazonaws.com") || host.ends_with(".api.aws"))?;
    host.split('.').skip_while(|label| !label.starts_with("bedrock")).nth(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cloud_is_known_by_its_own_endpoints_only() {
        for (url, cloud) in [
            ("https://shop.openai.azure.com", Some(Cloud::Azure)),
            ("https://shop.openai.azure.com/openai/v1", None),
            ("https://bedrock-runtime.us-east-1.amazonaws.com", Some(Cloud::Bedrock)),
            ("https://bedrock-runtime.us-east-1.amazonaws.com/openai/v1", None),
            ("https://aiplatform.googleapis.com/v1/projects/p/locations/global", Some(Cloud::Vertex)),
            ("https://aiplatform.googleapis.com/v1/projects/p/locations/global/endpoints/openapi", None),
            ("https://bedrock-runtime.us-east-1.example.test", None),
        ] {
            assert_eq!(Cloud::at(&url.parse().unwrap()), cloud, "{url}");
        }
        let private = "https://vpce-1.bedrock-runtime.eu-west-3.vpce.amazonaws.com".parse().unwrap();
        assert_eq!(aws_region(&private), Some("eu-west-3"));
    }
}
