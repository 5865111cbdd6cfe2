//! Headers that belong to one connection, and so stop at the proxy.

use http::header::{
    ACCEPT_ENCODING, CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, EXPECT, HOST, PROXY_AUTHENTICATE,
    PROXY_AUTHORIZATION, TE, TRAILER, TRANSFER_ENCODING, UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue};

fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(*name, CONNECTION | PROXY_AUTHENTICATE | PROXY_AUTHORIZATION | TE | TRAILER | TRANSFER_ENCODING | UPGRADE)
        || name == "keep-alive"
        || name == "proxy-connection"
}

fn items<'a>(headers: &'a HeaderMap, name: &HeaderName) -> impl Iterator<Item = &'a str> + use<'a> {
    headers
        .get_all(name)
        .into_iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|it| it.split(','))
        .map(str::trim)
}

fn remove_where(headers: &mut HeaderMap, is_unwanted: impl Fn(&HeaderName) -> bool) {
    while let Some(name) = headers.keys().find(|name| is_unwanted(name)).cloned() {
        headers.remove(name);
    }
}

pub(super) fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let listed = items(headers, &CONNECTION).filter(|item| !item.eq_ignore_ascii_case("keep-alive"));
    let listed: Vec<HeaderName> = listed.filter_map(|item| item.parse().ok()).collect();
    remove_where(headers, |name| is_hop_by_hop(name) || listed.contains(name));
}

/// Leaves of a client's headers those that are meant for the target.
pub(super) fn prepare_request(headers: &mut HeaderMap, is_stream: bool) {
    let refuses = |weight: &str| weight.trim().strip_prefix("q=").is_some_and(|it| it.parse() == Ok(0.0));
    let takes_gzip = items(headers, &ACCEPT_ENCODING).any(|item| {
        let (coding, weight) = item.split_once(';').unwrap_or((item, ""));
        coding.trim().eq_ignore_ascii_case("gzip") && !refuses(weight)
    });
    remove_hop_by_hop(headers);
    remove_where(headers, |name| matches!(*name, HOST | CONTENT_LENGTH | EXPECT));
    // We have to read the answer as well: whole ones in gzip, and streams as they come.
    if headers.contains_key(ACCEPT_ENCODING) {
        let coding = HeaderValue::from_static(if takes_gzip && !is_stream { "gzip" } else { "identity" });
        headers.insert(ACCEPT_ENCODING, coding);
    }
}

pub(super) fn asks_for_websocket(headers: &HeaderMap) -> bool {
    items(headers, &UPGRADE).any(|item| item.eq_ignore_ascii_case("websocket"))
        && items(headers, &CONNECTION).any(|item| item.eq_ignore_ascii_case("upgrade"))
}

pub(super) fn add_websocket_upgrade(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}

pub(super) fn content_type(headers: &HeaderMap) -> &str {
    headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Compression {
    None,
    Gzip,
    /// One that we did not ask for and cannot read.
    Other,
}

pub(super) fn compression(headers: &HeaderMap) -> Compression {
    let Some(coding) = headers.get(CONTENT_ENCODING) else { return Compression::None };
    match &coding.as_bytes().to_ascii_lowercase()[..] {
        // Servers label a stream so to keep middleware off it.
        b"" | b"identity" | b"none" => Compression::None,
        b"gzip" | b"x-gzip" => Compression::Gzip,
        _ => Compression::Other,
    }
}
