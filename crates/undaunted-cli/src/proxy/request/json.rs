//! Edits a request's JSON without touching the other bytes.

use std::ops::Range;

/// `json` with the value at `span` replaced by a string.
pub(in crate::proxy) fn replace(json: &[u8], span: Range<usize>, text: &str) -> Vec<u8> {
    [&json[..span.start], serde_json::Value::from(text).to_string().as_bytes(), &json[span.end..]].concat()
}

/// The object `json` with one more string at its end.
pub(super) fn append(json: &[u8], key: &str, text: &str) -> Vec<u8> {
    let json = json.trim_ascii_end();
    let open = json.strip_suffix(b"}").unwrap_or(json).trim_ascii_end();
    let separator = if open.ends_with(b"{") { "" } else { "," };
    [open, format!("{separator}\"{key}\":{}}}", serde_json::Value::from(text)).as_bytes()].concat()
}

#[cfg(test)]
mod tests {
    use undaunted::dialect::json::Object;

    use super::*;
    use crate::place::place;

    #[test]
    fn an_edit_leaves_every_other_byte_alone() {
        let json = br#"{ "n": 1.10e400, "s":"\ud800", "m\u006fdel" : "a", "inner": {"model":"b"} }"#;
        let model = Object::parse(json).unwrap().get("model").unwrap();
        let replaced = replace(json, place(&json[..], model), "x\"y");
        assert_eq!(replaced, br#"{ "n": 1.10e400, "s":"\ud800", "m\u006fdel" : "x\"y", "inner": {"model":"b"} }"#);
        assert_eq!(append(b"{ }\n", "model", "x"), br#"{"model":"x"}"#);
        assert_eq!(append(br#"{"a": {}}"#, "model", "x"), br#"{"a": {},"model":"x"}"#);
    }
}
