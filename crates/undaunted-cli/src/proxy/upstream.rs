//! One target of a route, and the request that it is sent. The rule for whose key goes where is here.

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST};
use http::uri::{Authority, Scheme};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use http_body_util::Full;
use miette::{IntoDiagnostic, WrapErr, miette};
use undaunted::gate::model_gate_name;
use undaunted::{Delivery, Failure, Kind};
use url::Position;

use super::cloud::{Authorizer, vertex_host};
use super::keys::{self, KEY_HEADERS, SigningScope};
use super::path;
use super::request::{Api, Inbound, LABEL, Meaning, Payload, dialect_of};
use crate::config::{self, AwsKeys, AwsSource, Cloud, Credential, Dialect, Secret};

pub(super) struct Upstream {
    pub(super) config: config::Target,
    /// The name, as `x-undaunted-target` gives it.
    pub(super) label: HeaderValue,
    /// Such as `https://api.openai.com`.
    pub(super) origin: String,
    /// It is at the origin of the route's first target, where the caller meant its request to go.
    pub(super) is_home: bool,
    pub(super) is_fallback: bool,
    pub(super) authorizer: Option<Authorizer>,
    dialect: Dialect,
    scheme: Scheme,
    authority: Authority,
    host: HeaderValue,
    /// Its own key as the route's dialect sends one, and as OpenAI's does.
    own_key: Option<[(HeaderName, HeaderValue); 2]>,
    /// The own key of the route's first target.
    primarys_key: Option<Secret>,
}

impl Upstream {
    pub(super) fn new(route: &config::Route, index: usize) -> miette::Result<Self> {
        let config = route.targets[index].clone();
        let authority = &config.url[Position::BeforeHost..Position::AfterPort];
        let bad_url = || format!("the URL of target `{}` cannot be used", config.name);
        let own_key = config.api_key.as_ref().map(|key| {
            let header = |dialect| keys::header_at(config.cloud, dialect, key.expose());
            header(config.dialect.unwrap_or(route.dialect))
                .zip(header(Dialect::OpenAi))
                .map(Into::into)
                .ok_or_else(|| miette!("the key of target `{}` cannot be sent in a header", config.name))
        });
        let is_home = route.targets[0].url.origin() == config.url.origin();
        Ok(Self {
            primarys_key: route.targets[0].api_key.clone(),
            label: config.name.as_str().try_into().into_diagnostic()?,
            origin: config.url.origin().ascii_serialization(),
            is_home,
            is_fallback: index > 0,
            authorizer: config.credential.clone().map(Authorizer::new),
            dialect: config.dialect.unwrap_or(route.dialect),
            scheme: config.url.scheme().parse().into_diagnostic().wrap_err_with(bad_url)?,
            authority: authority.parse().into_diagnostic().wrap_err_with(bad_url)?,
            host: authority.parse().into_diagnostic().wrap_err_with(bad_url)?,
            own_key: own_key.transpose()?,
            config,
        })
    }

    pub(super) fn base_path(&self) -> &str {
        self.config.url.path().trim_end_matches('/')
    }

    /// Whether it is sent the client's request at the client's path, with at most another model and key.
    pub(super) fn takes_as_it_is(&self, meaning: &Meaning) -> bool {
        let (Some(api), target) = (meaning.api, &self.config) else { return true };
        let has_clients_paths = match target.cloud {
            None => target.dialect.is_none() || meaning.cloud.is_none(),
            // Azure's clients name a deployment in the path, and a model in the body.
            Some(Cloud::Azure) if target.model.is_some() => false,
            cloud => {
                cloud == meaning.cloud && !["/openai", "/projects/"].iter().any(|it| self.base_path().contains(it))
            }
        };
        has_clients_paths && target.api_for(api) == api
    }

    /// The model that this target is asked for.
    pub(super) fn model<'a>(&'a self, meaning: &'a Meaning) -> Option<&'a str> {
        let applies = || meaning.is_portable || self.is_fallback || !self.takes_as_it_is(meaning);
        self.config.model.as_deref().filter(|_| meaning.api.is_some() && applies()).or(meaning.model.as_deref())
    }

    /// There is a gate for each origin, model and key, so that one account's rate limit or one model's outage holds
    /// up nobody else.
    pub(super) fn gate_name(&self, inbound: &Inbound, meaning: &Meaning) -> String {
        let model = self.model(meaning).unwrap_or_default();
        match (&self.config.api_key, &self.config.credential) {
            (Some(key), _) | (_, Some(Credential::Signed { keys: AwsSource::Keys(AwsKeys { id: key, .. }), .. })) => {
                model_gate_name(&self.origin, model, [key.expose()])
            }
            (_, Some(Credential::Command(words) | Credential::Signed { keys: AwsSource::Command(words), .. })) => {
                model_gate_name(&self.origin, model, [&words.join(" ")])
            }
            _ => model_gate_name(&self.origin, model, inbound.keys().filter(|_| self.is_home)),
        }
    }

    /// The client's request for this target, and its body.
    pub(super) fn request(
        &self,
        inbound: &Inbound,
        meaning: &Meaning,
        payload: &Payload,
    ) -> Result<(Request<Full<Bytes>>, Bytes), Failure> {
        let (path, body) = match self.model(meaning).filter(|model| meaning.model.as_deref() != Some(model)) {
            Some(model) if let Some(path) = meaning.path_with_model(&inbound.path, model) => {
                (self.path(&path, inbound), payload.bytes.clone())
            }
            Some(model) => (self.path(&inbound.path, inbound), payload.with_model(model)),
            None => (self.path(&inbound.path, inbound), payload.bytes.clone()),
        };
        let mut headers = self.headers(inbound, meaning);
        // Some servers refuse a POST of no stated length, even an empty one.
        if body.is_empty() && !inbound.method.is_safe() {
            headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        let mut request = self.request_at(path, headers, body.clone())?;
        *request.method_mut() = inbound.method.clone();
        Ok((request, body))
    }

    /// A POST to `path`, which is whole and has its query.
    pub(super) fn request_at(
        &self,
        path: String,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Request<Full<Bytes>>, Failure> {
        let regional = self.config.follows_location.then(|| vertex_host(&path)?.parse().ok()).flatten();
        let uri =
            Uri::builder().scheme(self.scheme.clone()).authority(regional.unwrap_or_else(|| self.authority.clone()));
        let mut request = Request::new(Full::new(body));
        *request.uri_mut() = uri.path_and_query(path).build().map_err(|error| {
            let failure = Failure::new(Kind::InvalidRequest).with_delivery(Delivery::NotSent);
            failure.with_reason(format!("cannot form the URL: {error}"))
        })?;
        (*request.method_mut(), *request.headers_mut()) = (Method::POST, headers);
        Ok(request)
    }

    fn path(&self, path: &str, inbound: &Inbound) -> String {
        let mut text = path::join(self.dialect, &self.config.url, path);
        let parameters = inbound.parameters().filter(|parameter| {
            (self.is_home || keys::parameter_may_travel(self.dialect, parameter))
                && !(self.config.has_own_credential() && keys::is_key_parameter(parameter))
        });
        for (index, parameter) in parameters.enumerate() {
            text.extend([if index == 0 { "?" } else { "&" }, parameter]);
        }
        text
    }

    /// The headers of a request that is rewritten for this target, in `api`.
    pub(super) fn headers_for(&self, api: Api, inbound: &Inbound, meaning: &Meaning) -> HeaderMap {
        let (dialect, mut headers) = (dialect_of(api), self.headers(inbound, meaning));
        let is_foreign = dialect != meaning.dialect;
        let is_stale = |name: &HeaderName| {
            matches!(name.as_str(), "accept" | "accept-encoding" | "content-encoding")
                || (is_foreign && ["anthropic-", "openai-", "x-goog-"].iter().any(|it| name.as_str().starts_with(it)))
                || KEY_HEADERS.contains(name)
        };
        Vec::from_iter(headers.keys().filter(|name| is_stale(name)).cloned())
            .iter()
            .for_each(|it| drop(headers.remove(it)));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let is_signed = inbound.headers.get(AUTHORIZATION).and_then(SigningScope::of).is_some();
        let takes_callers = self.is_home && !self.config.has_own_credential() && !is_signed;
        let callers = || str::from_utf8(inbound.keys().next().filter(|_| takes_callers)?).ok();
        let key = self.config.api_key.as_ref().map(Secret::expose).or_else(callers);
        headers.extend(key.and_then(|key| keys::header_at(self.config.cloud, dialect, key)));
        headers
    }

    /// Whether its own key is not the one that the first target is sent.
    fn is_another_account(&self, inbound: &Inbound) -> bool {
        let has_other_credential = self.is_fallback && self.config.has_own_credential();
        self.config.api_key.as_ref().map_or(has_other_credential, |own| match &self.primarys_key {
            Some(primarys) => primarys.expose() != own.expose(),
            None => inbound.keys().all(|callers| callers != own.expose().as_bytes()),
        })
    }

    fn headers(&self, inbound: &Inbound, meaning: &Meaning) -> HeaderMap {
        let is_another_account = self.is_another_account(inbound);
        let mut headers = HeaderMap::with_capacity(inbound.headers.len() + 2);
        for (name, value) in &inbound.headers {
            let is_replaced = (self.config.has_own_credential()
                && (KEY_HEADERS.contains(name) || name == "x-amz-security-token"))
                || (is_another_account && keys::is_account_header(name));
            if !is_replaced && name != LABEL && (self.is_home || keys::header_may_travel(name)) {
                headers.append(name, value.clone());
            }
        }
        if let Some([usual, bearer]) = &self.own_key {
            // Google's and Anthropic's imitations of OpenAI's API take their key as that does.
            let is_imitation = meaning.dialect == Dialect::OpenAi || inbound.path.contains("/openai/");
            let (name, key) = if is_imitation { bearer } else { usual };
            headers.insert(name, key.clone());
        }
        // HTTP/2, which TLS may choose, has no `Host`; for HTTP/1 the client would format one for each request.
        if self.scheme == Scheme::HTTP {
            headers.insert(HOST, self.host.clone());
        }
        headers
    }
}
