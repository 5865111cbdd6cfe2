//! How a request and its response are known to the ledger.

use http::header::{CONTENT_LENGTH, COOKIE, SET_COOKIE};
use http::{HeaderName, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use undaunted::ledger::{Receipt, Write};

use super::keys::{Fingerprint, is_secret_header, is_secret_parameter};
use super::problem::Problem;
use super::reply::Reply;
use super::request::{IDEMPOTENCY_KEY, Inbound, LABEL};
use super::route::Route;

const MAX_KEY: usize = 1024;
const MAX_LABELS: usize = 16;
/// Up to this size a JSON body is compared as a value, so that the order of its keys does not matter.
const MAX_PARSED: usize = 1 << 20;

pub(super) fn write(route: &Route, inbound: &Inbound, body: &[u8]) -> Result<Write, Problem> {
    let keys: Vec<_> =
        inbound.headers.get_all(IDEMPOTENCY_KEY).iter().map(|key| str::from_utf8(key.as_bytes())).collect();
    let key = match keys[..] {
        [Ok(key)] if (1..=MAX_KEY).contains(&key.len()) => key,
        _ => {
            let message = format!("send one `Idempotency-Key` of 1 to {MAX_KEY} bytes of text");
            return Err(Problem::new(StatusCode::BAD_REQUEST, "bad_idempotency_key", message));
        }
    };
    let parsed = (body.len() <= MAX_PARSED).then(|| serde_json::from_slice::<Value>(body).ok()).flatten();
    let body = parsed.unwrap_or_else(|| Fingerprint::of_secrets(vec![body]).as_str().into());
    let query: Vec<_> = inbound.parameters().filter(|parameter| !is_secret_parameter(parameter)).collect();
    // Web frameworks redirect to add or drop a last slash, and the client follows under the same key.
    let path = inbound.path.trim_end_matches('/');
    let request = format!("{} {path}", inbound.method);
    let arguments = json!({"request": request, "query": query, "body": body});
    let scope = [&route.upstreams[0].origin, credential(inbound).as_str()].concat();
    let mut write = Write::new(route.config.name.as_str(), &arguments).with_key(key).with_scope(scope).relayed();
    if let Some(keep_for) = route.config.keep_for {
        write = write.with_keep_for(keep_for);
    }
    let labels = [("request", &*request)].into_iter().chain(labels(inbound)?);
    Ok(labels.fold(write, |write, (name, value)| write.with_label(name, value)))
}

/// The client's own. HTTP libraries join repeated headers with commas.
fn labels(inbound: &Inbound) -> Result<Vec<(&str, &str)>, Problem> {
    let texts = inbound.headers.get_all(LABEL).iter().map(|value| str::from_utf8(value.as_bytes()).unwrap_or_default());
    let label = |text| str::split_once(text, '=').map(|(name, value)| (name.trim(), value.trim()));
    let labels: Option<Vec<_>> = texts.flat_map(|text| text.split(',')).map(label).collect();
    labels.filter(|labels| labels.len() <= MAX_LABELS && labels.iter().all(|(name, _)| !name.is_empty())).ok_or_else(
        || {
            let message =
                format!("`{LABEL}` takes up to {MAX_LABELS} labels, each as name=value, with commas between them");
            Problem::new(StatusCode::BAD_REQUEST, "bad_label", message)
        },
    )
}

/// What changes from one try to the next must stay out of the scope, or a repeat would pass for a new write.
fn credential(inbound: &Inbound) -> Fingerprint {
    let is_steady = |name: &HeaderName| {
        let varies = ["sig", "csrf", "xsrf", "request"].iter().any(|word| name.as_str().contains(word));
        is_secret_header(name) && name != COOKIE && !varies
    };
    let has_key = inbound.headers.keys().any(is_steady);
    let is_counted = |name: &HeaderName| if has_key { is_steady(name) } else { name == COOKIE };
    Fingerprint::of(&inbound.headers, inbound.query.as_deref(), is_counted)
}

/// A response as it is stored. Later releases must read it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    status: u16,
    headers: Vec<(String, Content)>,
    body: Content,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<&[u8]> for Content {
    fn from(bytes: &[u8]) -> Self {
        String::from_utf8(bytes.to_vec()).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }
}

impl From<Content> for Vec<u8> {
    fn from(content: Content) -> Self {
        match content {
            Content::Text(text) => text.into_bytes(),
            Content::Bytes(bytes) => bytes,
        }
    }
}

/// What the repeats of a write get. It has no result if the reply is too large to keep.
pub(super) fn receipt(reply: &Reply) -> Receipt {
    let kept = reply.headers.iter().filter(|(name, _)| !matches!(**name, SET_COOKIE | CONTENT_LENGTH));
    let stored = (reply.body.len() <= Receipt::MAX_RESULT).then(|| Stored {
        status: reply.status.as_u16(),
        headers: kept.map(|(name, value)| (name.to_string(), value.as_bytes().into())).collect(),
        body: reply.body[..].into(),
    });
    stored.and_then(|stored| serde_json::to_string(&stored).ok()).map_or_else(Receipt::without_result, Receipt::new)
}

/// The response that a receipt stands for. One that a person settled has no stored response.
pub(super) fn reply(receipt: &Receipt) -> Reply {
    let stored = receipt.result().and_then(|text| {
        let Stored { status, headers, body } = serde_json::from_str(text).ok()?;
        let header = |(name, value): (String, Content)| Some((name.parse().ok()?, Vec::from(value).try_into().ok()?));
        let headers = headers.into_iter().filter_map(header).collect::<Vec<(HeaderName, _)>>().into_iter().collect();
        Some(Reply { status: status.try_into().ok()?, headers, body: Vec::from(body).into() })
    });
    stored.unwrap_or_else(|| {
        let status = if receipt.is_error() { StatusCode::BAD_GATEWAY } else { StatusCode::OK };
        match receipt.result() {
            Some(text) if text.parse::<Value>().is_ok() => Reply::new(status, "application/json", text.to_owned()),
            Some(text) => Reply::new(status, "text/plain; charset=utf-8", text.to_owned()),
            None => Reply::json(status, &json!({"undaunted": "the write happened, but its response was not kept"})),
        }
    })
}
