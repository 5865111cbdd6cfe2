//! Gemini demands its own signature on the calls in a history, or else the one that excuses a call from elsewhere.

/// Base64 of `skip_thought_signature_validator`.
pub(super) const EXCUSED: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";
