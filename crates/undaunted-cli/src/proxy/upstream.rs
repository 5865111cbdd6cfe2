//! One target of a route, and the request that it is sent. The rule for whose key goes where is here.

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST};
use http::uri::{Authority, Scheme};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri};
use http_body_util::Full;
use miette::{IntoDiagnostic, WrapErr, miette};
use undaunted::gate::model_gate_name;
use undaunted::{Delivery, Failure, Kind};
use url::Position;

use super::keys::{self, KEY_HEADERS};
use super::path;
use super::request::{Inbound, LABEL, Meaning, Payload};
use crate::config::{self, Dialect, Secret};

pub(super) struct Upstream {
    pub(super) config: config::Target,
    /// The name, as `x-undaunted-target` gives it.
    pub(super) label: HeaderValue,
    /// Such as `https://api.openai.com`.
    pub(super) origin: String,
    /// It is at the origin of the route's first target, where the caller meant its request to go.
    pub(super) is_home: bool,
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
            let header = |dialect| keys::header_for(dialect, key.expose());
            header(route.dialect)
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
            dialect: route.dialect,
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

    /// The model that this target is asked for.
    pub(super) fn model<'a>(&'a self, meaning: &'a Meaning) -> Option<&'a str> {
        let own = self.config.model.as_deref().filter(|_| meaning.is_portable && meaning.api.is_some());
        own.or(meaning.model.as_deref())
    }

    /// There is a gate for each origin, model and key, so that one account's rate limit or one model's outage holds
    /// up nobody else.
    pub(super) fn gate_name(&self, inbound: &Inbound, meaning: &Meaning) -> String {
        let model = self.model(meaning).unwrap_or_default();
        match &self.config.api_key {
            Some(key) => model_gate_name(&self.origin, model, [key.expose()]),
            None => model_gate_name(&self.origin, model, inbound.keys().filter(|_| self.is_home)),
        }
    }

    pub(super) fn request(
        &self,
        inbound: &Inbound,
        meaning: &Meaning,
        payload: &Payload,
    ) -> Result<Request<Full<Bytes>>, Failure> {
        let (uri, body) = match self.model(meaning).filter(|model| meaning.model.as_deref() != Some(model)) {
            Some(model) if let Some(path) = meaning.path_with_model(&inbound.path, model) => {
                (self.uri(&path, inbound)?, payload.bytes.clone())
            }
            Some(model) => (self.uri(&inbound.path, inbound)?, payload.with_model(model)),
            None => (self.uri(&inbound.path, inbound)?, payload.bytes.clone()),
        };
        let mut headers = self.headers(inbound, meaning);
        // Some servers refuse a POST of no stated length, even an empty one.
        if body.is_empty() && !inbound.method.is_safe() {
            headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        let mut request = Request::new(Full::new(body));
        *request.method_mut() = inbound.method.clone();
        *request.uri_mut() = uri;
        *request.headers_mut() = headers;
        Ok(request)
    }

    fn uri(&self, path: &str, inbound: &Inbound) -> Result<Uri, Failure> {
        let mut text = path::join(self.dialect, &self.config.url, path);
        let parameters = inbound.parameters().filter(|parameter| {
            (self.is_home || keys::parameter_may_travel(self.dialect, parameter))
                && !(self.own_key.is_some() && keys::is_key_parameter(parameter))
        });
        for (index, parameter) in parameters.enumerate() {
            text.extend([if index == 0 { "?" } else { "&" }, parameter]);
        }
        let uri = Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone()).path_and_query(text);
        uri.build().map_err(|error| {
            let failure = Failure::new(Kind::InvalidRequest).with_delivery(Delivery::NotSent);
            failure.with_reason(format!("cannot form the URL: {error}"))
        })
    }

    /// Whether its own key is not the one that the first target is sent.
    fn is_another_account(&self, inbound: &Inbound) -> bool {
        self.config.api_key.as_ref().is_some_and(|own| match &self.primarys_key {
            Some(primarys) => primarys.expose() != own.expose(),
            None => inbound.keys().all(|callers| callers != own.expose().as_bytes()),
        })
    }

    fn headers(&self, inbound: &Inbound, meaning: &Meaning) -> HeaderMap {
        let is_another_account = self.is_another_account(inbound);
        let mut headers = HeaderMap::with_capacity(inbound.headers.len() + 2);
        for (name, value) in &inbound.headers {
            let is_replaced = (self.own_key.is_some() && KEY_HEADERS.contains(name))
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
