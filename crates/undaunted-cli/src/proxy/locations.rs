//! Responses that tell the client where to go next: redirects, and Gemini's upload URLs.

use http::header::{AUTHORIZATION, LOCATION};
use http::{HeaderMap, HeaderName, HeaderValue};
use url::{Position, Url};

use super::keys::is_secret_header;
use super::request::Inbound;
use super::upstream::Upstream;

const WITHHELD: HeaderName = HeaderName::from_static("x-undaunted-location");
const UPLOAD_URL: HeaderName = HeaderName::from_static("x-goog-upload-url");
const UPLOAD_TAG: &str = "undaunted_route=";
const UPLOAD_ROUTE: &str = "gemini";

/// We follow no redirect, but the client will, with its key. One that stays under the route's first target is
/// pointed back at the route; one that would carry the key somewhere new is withheld. `route` is given
/// if the client's paths begin with it.
pub(super) fn redirect(
    headers: &mut HeaderMap,
    inbound: &Inbound,
    answering: &Upstream,
    first: &Upstream,
    route: Option<&str>,
) {
    let Some(location) = headers.remove(LOCATION) else { return };
    let asked = format!("{}{}{}", answering.origin, answering.base_path(), inbound.path);
    let url = location.to_str().ok().and_then(|location| Url::parse(&asked).ok()?.join(location).ok());
    // Clients drop `Authorization` when a redirect changes origin, and know of no other key header.
    let key_would_follow =
        inbound.had_token_header || inbound.headers.keys().any(|name| name != AUTHORIZATION && is_secret_header(name));
    let passed = url.and_then(|url| {
        let is_home = url.origin() == first.config.url.origin();
        match url[Position::BeforePath..].strip_prefix(first.base_path()) {
            Some(rest) if is_home && rest.starts_with('/') && !rest.starts_with("//") => {
                Some(route.map_or(rest.to_owned(), |route| format!("/{route}{rest}")))
            }
            _ => (is_home || answering.is_home && !key_would_follow).then(|| url.into()),
        }
    });
    match passed.and_then(|location| HeaderValue::try_from(location).ok()) {
        Some(location) => headers.insert(LOCATION, location),
        None => {
            tracing::warn!(from = answering.config.name, "withheld a redirect that would carry the caller's key away");
            headers.insert(WITHHELD, location)
        }
    };
}

/// Google's SDK puts our host on an upload URL and drops the route's prefix, so the URL has to name the route.
pub(super) fn tag_upload(headers: &mut HeaderMap, route: Option<&str>) {
    if let Some(route) = route.filter(|route| *route != UPLOAD_ROUTE)
        && let Some(url) = headers.get_mut(UPLOAD_URL)
    {
        let separator: &[u8] = if url.as_bytes().contains(&b'?') { b"&" } else { b"?" };
        if let Ok(tagged) = [url.as_bytes(), separator, UPLOAD_TAG.as_bytes(), route.as_bytes()].concat().try_into() {
            *url = tagged;
        }
    }
}

/// The route that an upload without a prefix belongs to, and its query without our tag.
pub(super) fn upload_route(query: Option<&str>) -> (&str, Option<&str>) {
    match query.and_then(|query| query.rsplit_once(UPLOAD_TAG)) {
        Some((rest, route)) => (route, rest.strip_suffix('&')),
        None => (UPLOAD_ROUTE, query),
    }
}
