//! What the ledger keeps of a write's arguments: a hash to compare, and an excerpt to read.
//!
//! The hashes are part of the stored format. Changing one would let a recorded write run again.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};

const MASK: &str = "***";
const LONGEST_TEXT: usize = 80;
const LONGEST_SUMMARY: usize = 500;
const MOST_ITEMS: usize = 32;

const SECRET_NAMES: [&str; 14] = [
    "apikey",
    "accesskey",
    "authorization",
    "cardnumber",
    "cookie",
    "credential",
    "cvc",
    "cvv",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "token",
];

static SECRET_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)(\bbearer |\b(?:sk|ghp|xox.)[-_]|(?:key|password|secret|token)=)[^\s&]+|(://)[^\s/]+(@)";
    Regex::new(pattern).expect("the pattern is valid")
});

/// A 128-bit hash of several parts, in hexadecimal.
pub(super) fn digest(parts: &[&[u8]]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    let hash = hasher.finalize().iter().take(16).fold(0, |hash, &byte| hash << 8 | u128::from(byte));
    format!("{hash:032x}")
}

/// A hash that is the same for the same arguments, however they were spelt.
pub(super) fn fingerprint(arguments: &Value) -> String {
    let mut canonical = whole_numbers(arguments);
    canonical.sort_all_objects();
    digest(&[canonical.to_string().as_bytes()])
}

/// A model that repeats a call may write `20.0` where it wrote `20`.
fn whole_numbers(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => match number.as_f64() {
            Some(float) if float.fract() == 0.0 && float.abs() < i64::MAX as f64 => (float as i64).into(),
            _ => value.clone(),
        },
        Value::Array(items) => items.iter().map(whole_numbers).collect(),
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), whole_numbers(value))).collect(),
        _ => value.clone(),
    }
}

/// A short excerpt, with what looks like a secret masked.
pub(super) fn summary(arguments: &Value) -> String {
    shorten(&masked(arguments).to_string(), LONGEST_SUMMARY)
}

fn masked(value: &Value) -> Value {
    match value {
        Value::String(text) => {
            // Masking comes before the last cut, which could take away the `@` that gives a password away.
            let start = shorten(text, LONGEST_SUMMARY);
            shorten(&SECRET_TEXT.replace_all(&start, "${1}${2}***${3}"), LONGEST_TEXT).into()
        }
        Value::Array(items) => items.iter().take(MOST_ITEMS).map(masked).collect(),
        Value::Object(fields) => fields
            .iter()
            .take(MOST_ITEMS)
            .map(|(name, value)| (name.clone(), if is_secret(name) { MASK.into() } else { masked(value) }))
            .collect(),
        _ => value.clone(),
    }
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "");
    SECRET_NAMES.iter().any(|secret| name.contains(secret))
}

fn shorten(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_order_of_keys_and_the_spelling_of_numbers_do_not_matter() {
        let first = json!({"to": "ann", "items": [{"sku": 1, "cents": 20}]});
        let second = json!({"items": [{"cents": 20.0, "sku": 1}], "to": "ann"});
        assert_eq!(fingerprint(&first), fingerprint(&second));
    }

    #[test]
    fn the_order_of_items_and_the_type_of_a_value_matter() {
        assert_ne!(fingerprint(&json!([1, 2])), fingerprint(&json!([2, 1])));
        assert_ne!(fingerprint(&json!(1)), fingerprint(&json!("1")));
        assert_ne!(fingerprint(&json!(1)), fingerprint(&json!(1.5)));
    }

    #[test]
    fn parts_cannot_run_into_each_other() {
        assert_ne!(digest(&[b"ab", b"c"]), digest(&[b"a", b"bc"]));
    }

    #[test]
    fn a_summary_keeps_what_identifies_a_write_and_masks_secrets() {
        let arguments = json!({
            "order": 42,
            "auth": {"API-Key": "hunter2"},
            "command": "curl -H 'Authorization: Bearer hunter2' https://ann:hunter2@shop.test/?token=hunter2&x=1",
            "note": "task-force sk-hunter2",
        });
        let summary = summary(&arguments);
        assert!(!summary.contains("hunter2"), "{summary}");
        assert!(summary.contains(r#""order":42"#) && summary.contains("shop.test") && summary.contains("task-force"));
    }

    #[test]
    fn a_long_text_does_not_push_other_arguments_out_of_a_summary() {
        let summary = summary(&json!({"body": "é".repeat(100_000), "to": "ann"}));
        assert!(summary.chars().count() < 120 && summary.contains("ann"), "{summary}");
    }
}
