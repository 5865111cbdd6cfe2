//! What the ledger keeps of a write's arguments: a hash to compare, an excerpt to read, and values to check.
//!
//! The hashes are part of the stored format. Changing one would let a recorded write run again.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

const MASK: &str = "***";
const LONGEST_TEXT: usize = 80;
const LONGEST_SUMMARY: usize = 500;
const MOST_ITEMS: usize = 32;
/// In bytes of JSON. What identifies a write to its receiver is short, and a long text is slow to search for secrets.
const LARGEST_KEPT_ARGUMENT: usize = 512;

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

/// The arguments of a write in doubt, as far as the ledger can give them back exactly.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KeptArguments {
    /// Arguments by name, as the write had them.
    pub values: Map<String, Value>,
    /// The names of the others: those that are long, or that look like secrets.
    pub withheld: Vec<String>,
}

impl KeptArguments {
    pub(super) fn of(arguments: &Map<String, Value>, withheld: &[String]) -> Self {
        let mut kept = Self::default();
        for (name, value) in arguments {
            let is_kept = kept.values.len() < MOST_ITEMS
                && !withheld.contains(name)
                && value.to_string().len() <= LARGEST_KEPT_ARGUMENT
                && !is_secret(name)
                && !holds_secret(value);
            if is_kept {
                kept.values.insert(name.clone(), value.clone());
            } else {
                kept.withheld.push(name.clone());
            }
        }
        kept
    }

    /// All the arguments, if the summary lost nothing of them.
    pub(super) fn in_summary(summary: &str, original: &str) -> Option<Self> {
        match serde_json::from_str(summary).ok().filter(|arguments| fingerprint(arguments) == original)? {
            Value::Object(values) => Some(Self { values, withheld: Vec::new() }),
            _ => None,
        }
    }
}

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
            let safe =
                if may_be_secret(&start) { SECRET_TEXT.replace_all(&start, "${1}${2}***${3}") } else { start.into() };
            shorten(&safe, LONGEST_TEXT).into()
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

fn holds_secret(value: &Value) -> bool {
    match value {
        Value::String(text) => may_be_secret(text) && SECRET_TEXT.is_match(text),
        Value::Array(items) => items.iter().any(holds_secret),
        Value::Object(fields) => fields.iter().any(|(name, value)| is_secret(name) || holds_secret(value)),
        _ => false,
    }
}

/// Spares most texts the pattern, which is slow: each of its matches holds one of these.
fn may_be_secret(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["=", "://", "bearer ", "sk-", "sk_", "ghp", "xox"].iter().any(|sign| text.contains(sign))
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "");
    SECRET_NAMES.iter().any(|secret| name.contains(secret))
}

pub(super) fn shorten(text: &str, characters: usize) -> String {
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
    fn arguments_are_kept_exactly_or_not_at_all() {
        let reason = "x".repeat(200);
        let arguments = json!({
            "reason": reason, "body": "x".repeat(600), "token": 1, "auth": [{"password": 1}], "url": "a://b:c@d", "day": "1",
        });
        let kept = KeptArguments::of(arguments.as_object().unwrap(), &["day".to_owned()]);
        assert_eq!((Value::from(kept.values), kept.withheld.len()), (json!({"reason": reason}), 5));
        assert_eq!(KeptArguments::in_summary(&summary(&arguments), &fingerprint(&arguments)), None);
    }

    #[test]
    fn a_long_text_does_not_push_other_arguments_out_of_a_summary() {
        let summary = summary(&json!({"body": "é".repeat(100_000), "to": "ann"}));
        assert!(summary.chars().count() < 120 && summary.contains("ann"), "{summary}");
    }
}
