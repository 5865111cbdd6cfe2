//! A response as people save it: the output of `curl -i`, or a line of JSON.

use std::collections::BTreeMap;

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use serde::Deserialize;
use serde_json::Value;

pub(super) struct Saved {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `status`, `headers` and `body`")]
struct Line {
    status: u16,
    headers: Option<BTreeMap<String, Value>>,
    body: Option<Value>,
}

impl Saved {
    /// Reads the last response. Those before it are `100 Continue`, redirects and a proxy's answer to `CONNECT`.
    pub(super) fn from_curl(text: &[u8]) -> Result<Self, String> {
        if text.starts_with(b"\xff\xfe") || text.starts_with(b"\xfe\xff") {
            return Err("it is UTF-16, as PowerShell's `>` writes; save it with `curl -i -o FILE`".to_owned());
        }
        let mut lines = without_bom(text).trim_ascii_start().split_inclusive(|&byte| byte == b'\n').peekable();
        if lines.peek().is_some_and(|line| line.trim_ascii_end().contains(&b'\r')) {
            return Err("its lines end in CR alone; save it with LF or CRLF".to_owned());
        }
        let mut head = None;
        while let Some(status) = lines.peek().and_then(|line| status_of(line)) {
            let mut headers = HeaderMap::new();
            let fields = lines.by_ref().skip(1).map(String::from_utf8_lossy).take_while(|line| !line.trim().is_empty());
            // A line that starts with a space continues the one before, which no header that we read does.
            for field in fields.filter(|field| !field.starts_with([' ', '\t'])) {
                let (name, value) = field.split_once(':').ok_or(NO_BLANK_LINE)?;
                append(&mut headers, name, value).map_err(|_| NO_BLANK_LINE)?;
            }
            head = Some((status, headers));
        }
        let (status, headers) = head.ok_or(if text.contains(&ESCAPE) { COLOURED } else { NO_STATUS_LINE })?;
        Ok(Self { status, headers, body: lines.flatten().copied().collect() })
    }

    /// Reads one line; `None` if it is blank.
    pub(super) fn from_json(line: &[u8]) -> Result<Option<Self>, String> {
        let line = without_bom(line).trim_ascii();
        if line.is_empty() {
            return Ok(None);
        }
        let line: Line = serde_json::from_slice(line).map_err(|error| {
            let cause = error.to_string().replace("line 1 ", "").replace("u16", "an HTTP status such as 429");
            if error.is_data() { cause } else { format!("{cause}; each line must be one whole JSON object") }
        })?;
        StatusCode::from_u16(line.status).map_err(|_| format!("{} is not an HTTP status", line.status))?;
        let mut headers = HeaderMap::new();
        for (name, value) in line.headers.unwrap_or_default() {
            for value in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
                append(&mut headers, &name, &text_of(value))?;
            }
        }
        Ok(Some(Self {
            status: line.status,
            headers,
            body: line.body.as_ref().map(text_of).unwrap_or_default().into(),
        }))
    }
}

const NO_STATUS_LINE: &str =
    "it does not start with a status line such as `HTTP/1.1 429`; save it with `curl -i`, or pass --jsonl";
const ESCAPE: u8 = 0x1b;
const COLOURED: &str = "it holds a terminal's colour codes; save it with `curl -i -o FILE`";
const NO_BLANK_LINE: &str = "a line among its headers is not `name: value`; a blank line must come before the body";

fn status_of(line: &[u8]) -> Option<u16> {
    let line = String::from_utf8_lossy(line.strip_prefix(b"HTTP/")?);
    Some(line.split_whitespace().nth(1)?.parse::<StatusCode>().ok()?.as_u16())
}

fn append(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), String> {
    let invalid = || format!("header {name:?} is not valid in HTTP");
    let name = HeaderName::try_from(name).map_err(|_| invalid())?;
    let value = HeaderValue::from_str(value.trim()).map_err(|_| invalid())?;
    headers.try_append(name, value).map(drop).map_err(|_| "there are too many headers".to_owned())
}

/// A string's own text, and the JSON of anything else.
fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
