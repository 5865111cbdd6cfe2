//! Ids and tool names that every provider accepts.
//!
//! A substitute is a hash of what it stands for, so the same history is always written the same, and caches still hit.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use super::turns::Call;
use crate::dialect::json::{Out, Put, Text};

/// Occurs in every id and signature that we make up for an answer, so that they are known when they come back.
pub const MARK: &str = "_undaunted_";

/// Escaped text, borrowed if it needed no change.
pub(crate) struct Name<'a>(pub(crate) Cow<'a, str>);

impl Put for Name<'_> {
    fn put(&self, out: &mut Out) {
        out.put(&Text(&self.0));
    }
}

/// The id under which `model` is told of a call and of its result.
pub(crate) fn call_id<'a>(call: &Call<'a>, model: &str) -> Name<'a> {
    let substitute = |length| hash(&format!("{} {:?}", call.id.0, call.ordinal), length);
    Name(match call.id.0 {
        // Mistral's models take exactly nine letters and digits.
        _ if model.contains("stral") => substitute(9).into(),
        id if call.ordinal.is_none() && id.len() <= 40 && id.bytes().all(is_plain) => id.into(),
        _ => format!("call_{}", substitute(24)).into(),
    })
}

pub(crate) fn tool_name(Text(name): Text<'_>) -> Name<'_> {
    let begins_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if begins_well && name.len() <= 64 && name.bytes().all(is_plain) {
        return Name(name.into());
    }
    let readable = name.bytes().take(54).map(|byte| if is_plain(byte) { char::from(byte) } else { '_' });
    Name(format!("{}{}_{}", if begins_well { "" } else { "_" }, String::from_iter(readable), hash(name, 8)).into())
}

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn hash(text: &str, length: usize) -> String {
    const DIGITS: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";
    Sha256::digest(text).iter().take(length).map(|byte| char::from(DIGITS[usize::from(byte % 32)])).collect()
}
