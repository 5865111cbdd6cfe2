//! One target of a route, and the request that it is sent. The rule for whose key goes where is here.

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST};
use http::uri::{Authority, Scheme};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri};
use http_body_util::Full;
use miette::{IntoDiagnostic, WrapErr, miette};
use undaunted::{Delivery, Failure, Kind};
use url::Position;

use super::keys::{self, Fingerprint, KEY_HEADERS};
use super::path;
use super::request::{Inbound, model_label};
use crate::config::{self, Dialect};

pub(super) struct Upstream {
    pub(super) config: config::Target,
    /// The name, as `x-undaunted-target` gives it.
    pub(super) label: HeaderValue,
    /// Such as `https://api.openai.com`.
    pub(super) origin: String,
    /// It is at the origin of the route's first target, where the caller meant its request to go.
    pub(super) is_home: bool,
    is_fallback: bool,
    dialect: Dialect,
    scheme: Scheme,
    authority: Authority,
    host: HeaderValue,
    own_key: Option<(HeaderName, HeaderValue)>,
    /// Set unless this target is sent the caller's key.
    fixed_fingerprint: Option<Fingerprint>,
}

impl Upstream {
    pub(super) fn new(route: &config::Route, index: usize) -> miette::Result<Self> {
        let config = route.targets[index].clone();
        let authority = &config.url[Position::BeforeHost..Position::AfterPort];
        let bad_url = || format!("the URL of target `{}` cannot be used", config.name);
        let own_key = config.api_key.as_ref().map(|key| {
            keys::header_for(route.dialect, key.expose())
                .ok_or_else(|| miette!("the key of target `{}` cannot be sent in a header", config.name))
        });
        let is_home = route.targets[0].url.origin() == config.url.origin();
        let secrets = Vec::from_iter(config.api_key.as_ref().map(|key| key.expose().as_bytes()));
        Ok(Self {
            fixed_fingerprint: (own_key.is_some() || !is_home).then(|| Fingerprint::of_secrets(secrets)),
            label: config.name.as_str().try_into().into_diagnostic()?,
            origin: config.url.origin().ascii_serialization(),
            is_home,
            is_fallback: index > 0,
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
    pub(super) fn model<'a>(&'a self, inbound: &'a Inbound) -> Option<&'a str> {
        self.own_model(inbound).or(inbound.meaning.model.as_deref())
    }

    fn own_model(&self, inbound: &Inbound) -> Option<&str> {
        self.config.model.as_deref().filter(|_| inbound.meaning.is_portable && inbound.meaning.api.is_some())
    }

    /// There is a gate for each origin, model and key, so that one account's rate limit or one model's outage holds
    /// up nobody else. The name is the same in every process, and holds no key.
    pub(super) fn gate_name(&self, inbound: &Inbound, callers_key: &Fingerprint) -> String {
        let key = self.fixed_fingerprint.as_ref().unwrap_or(callers_key);
        let model = self.model(inbound).map(model_label).unwrap_or_default();
        [&self.origin, " ", &model, "#", &key.as_str()[..16]].concat()
    }

    pub(super) fn request(&self, inbound: &Inbound) -> Result<Request<Full<Bytes>>, Failure> {
        let (uri, body) = match self.own_model(inbound) {
            Some(model) if inbound.meaning.model.as_deref() != Some(model) => {
                let (path, body) = inbound.with_model(model);
                (self.uri(&path, inbound)?, body)
            }
            _ => (self.uri(&inbound.path, inbound)?, inbound.body.clone()),
        };
        let mut headers = self.headers(inbound);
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

    fn headers(&self, inbound: &Inbound) -> HeaderMap {
        // These choose an account for the caller's key, and a fallback's own key belongs to another.
        let is_account =
            |name: &HeaderName| self.is_fallback && (name == "openai-organization" || name == "openai-project");
        let mut headers = HeaderMap::with_capacity(inbound.headers.len() + 2);
        for (name, value) in &inbound.headers {
            let is_replaced = self.own_key.is_some() && (KEY_HEADERS.contains(name) || is_account(name));
            if !is_replaced && (self.is_home || keys::header_may_travel(name)) {
                headers.append(name, value.clone());
            }
        }
        if let Some((name, key)) = &self.own_key {
            headers.insert(name, key.clone());
        }
        // HTTP/2, which TLS may choose, has no `Host`; for HTTP/1 the client would format one for each request.
        if self.scheme == Scheme::HTTP {
            headers.insert(HOST, self.host.clone());
        }
        headers
    }
}
