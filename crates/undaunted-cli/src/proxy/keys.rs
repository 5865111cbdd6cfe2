//! Where keys travel in a request, and which parts of one are known to hold none.

use http::header::{AUTHORIZATION, COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};

use crate::config::{Cloud, Dialect};

const X_API_KEY: HeaderName = HeaderName::from_static("x-api-key");
const X_GOOG_API_KEY: HeaderName = HeaderName::from_static("x-goog-api-key");

const API_KEY: HeaderName = HeaderName::from_static("api-key");

/// The headers in which providers take a key.
pub(super) const KEY_HEADERS: [HeaderName; 4] = [AUTHORIZATION, X_API_KEY, X_GOOG_API_KEY, API_KEY];

/// Words that mark a header or query parameter as a credential, since every API names its own.
const SECRET_WORDS: [&str; 10] =
    ["key", "apikey", "token", "auth", "authorization", "secret", "password", "credential", "sig", "signature"];

/// Names with such a word that are not credentials.
const HARMLESS: [&str; 3] = ["idempotency-key", "x-idempotency-key", "sec-websocket-key"];

/// Words that mark a header as naming a part of an account.
const ACCOUNT_WORDS: [&str; 8] =
    ["organization", "org", "project", "workspace", "profile", "account", "tenant", "team"];

/// The header in which a target's own key is sent.
pub(super) fn header_for(dialect: Dialect, key: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = match dialect {
        Dialect::OpenAi | Dialect::Http => (AUTHORIZATION, format!("Bearer {key}")),
        Dialect::Anthropic => (X_API_KEY, key.to_owned()),
        Dialect::Gemini => (X_GOOG_API_KEY, key.to_owned()),
    };
    let mut value = HeaderValue::try_from(value).ok()?;
    value.set_sensitive(true);
    Some((name, value))
}

/// As [`header_for`], at a target that may be a cloud's.
pub(super) fn header_at(cloud: Option<Cloud>, dialect: Dialect, key: &str) -> Option<(HeaderName, HeaderValue)> {
    let is_google_api_key = key.starts_with("AIza") || key.starts_with("AQ.");
    match cloud {
        // Microsoft Entra's tokens are JWTs.
        Some(Cloud::Azure) if dialect == Dialect::OpenAi && !key.starts_with("eyJ") => {
            header_for(Dialect::Anthropic, key).map(|(_, bare)| (API_KEY, bare))
        }
        Some(Cloud::Vertex) if is_google_api_key => header_for(Dialect::Gemini, key),
        Some(Cloud::Bedrock | Cloud::Vertex) => header_for(Dialect::OpenAi, key),
        Some(Cloud::Azure) | None => header_for(dialect, key),
    }
}

/// Whose signature an `Authorization` of AWS's is, and what for.
pub(super) struct SigningScope<'a> {
    pub(super) key_id: &'a str,
    pub(super) region: &'a str,
    pub(super) service: &'a str,
}

impl<'a> SigningScope<'a> {
    pub(super) fn of(authorization: &'a HeaderValue) -> Option<Self> {
        let credential = authorization.as_bytes().strip_prefix(b"AWS4-HMAC-SHA256 Credential=")?;
        let mut parts = str::from_utf8(credential).ok()?.split('/');
        Some(Self { key_id: parts.next()?, region: parts.nth(1)?, service: parts.next()? })
    }
}

/// A key header's value, without any `Bearer`. Of a signature, which differs each time, it is the key's id.
pub(super) fn without_scheme<'a>(name: &HeaderName, value: &'a HeaderValue) -> &'a [u8] {
    match value.as_bytes().split_at_checked("bearer ".len()) {
        Some((scheme, rest)) if name == AUTHORIZATION && scheme.eq_ignore_ascii_case(b"bearer ") => rest,
        _ => SigningScope::of(value).map_or(value.as_bytes(), |scope| scope.key_id.as_bytes()),
    }
}

/// Whether a header chooses an account for the key beside it, as `openai-project` and `anthropic-workspace-id` do.
pub(super) fn is_account_header(name: &HeaderName) -> bool {
    name.as_str().split(['-', '_']).any(|word| ACCOUNT_WORDS.contains(&word))
}

/// Whether a header may go to an origin that the caller did not choose.
pub(super) fn header_may_travel(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "accept"
            | "accept-encoding"
            | "accept-language"
            | "anthropic-beta"
            | "anthropic-version"
            | "content-encoding"
            | "content-type"
            | "idempotency-key"
            | "if-match"
            | "if-modified-since"
            | "if-none-match"
            | "if-range"
            | "if-unmodified-since"
            | "openai-beta"
            | "range"
            | "user-agent"
    )
}

/// Whether a `name=value` of a query may go to an origin that the caller did not choose. An ordinary API needs its
/// parameters, so there only the credentials stay behind.
pub(super) fn parameter_may_travel(dialect: Dialect, parameter: &str) -> bool {
    match dialect {
        Dialect::Http => !is_secret_parameter(parameter),
        _ => matches!(name_of(parameter), "alt" | "api-version" | "beta"),
    }
}

/// Whether a `name=value` of a query is where Google's clients put an API key.
pub(super) fn is_key_parameter(parameter: &str) -> bool {
    percent_decode_str(name_of(parameter)).eq(*b"key")
}

pub(super) fn is_secret_header(name: &HeaderName) -> bool {
    name == COOKIE || is_secret(name.as_str())
}

pub(super) fn is_secret_parameter(parameter: &str) -> bool {
    is_secret(&percent_decode_str(name_of(parameter)).decode_utf8_lossy().to_ascii_lowercase())
}

fn is_secret(name: &str) -> bool {
    let is_cursor = || ["page", "next", "continuation"].iter().any(|word| name.contains(word));
    SECRET_WORDS.iter().any(|word| name.ends_with(word)) && !HARMLESS.contains(&name) && !is_cursor()
}

fn name_of(parameter: &str) -> &str {
    parameter.split_once('=').map_or(parameter, |(name, _)| name)
}

/// A hash, in hexadecimal, that tells credentials apart without revealing them. Every process agrees on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint([u8; 64]);

impl Fingerprint {
    pub(super) fn of(headers: &HeaderMap, query: Option<&str>, is_counted: impl Fn(&HeaderName) -> bool) -> Self {
        let headers = headers.iter().filter(|(name, _)| is_counted(name)).map(|(_, value)| value.as_bytes());
        let parameters = query.into_iter().flat_map(|query| query.split('&')).filter(|it| is_secret_parameter(it));
        Self::of_secrets(headers.chain(parameters.map(str::as_bytes)).collect())
    }

    pub(super) fn of_secrets(mut secrets: Vec<&[u8]>) -> Self {
        secrets.sort_unstable();
        let hash = secrets.iter().fold(Sha256::new(), |hash, secret| hash.chain_update(secret).chain_update(b"\n"));
        let hash = hash.finalize();
        let digit = |index: usize| if index.is_multiple_of(2) { hash[index / 2] >> 4 } else { hash[index / 2] & 15 };
        Self(std::array::from_fn(|index| b"0123456789abcdef"[usize::from(digit(index))]))
    }

    pub(super) fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("hexadecimal digits are text")
    }
}
