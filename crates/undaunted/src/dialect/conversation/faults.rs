//! What a provider's refusal says is wrong with a history.

/// What a target has refused a history for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Faults {
    /// A tool call has no result, or a result has no call.
    pub unpaired: bool,
    /// Some text or message is empty.
    pub empty: bool,
    /// Some reasoning has no signature, or one that the target cannot verify.
    pub reasoning: bool,
    /// The first message that is at fault, if the target says.
    pub first_message: usize,
}

/// Servers word this in many ways. Matching loosely costs nothing, since a history that pairs up is not changed.
#[rustfmt::skip]
const UNPAIRED: &[&str] = &[
    "tool_call", "tool call", "tool_use", "tool_result", "tool result", "tool output", "tool message", "toolresult",
    "tooluse", "function call", "function response", "function_call", "role 'tool'", "role \\\"tool\\\"",
];
const EMPTY: &[&str] = &["non-empty", "non-whitespace", "empty array", "not be empty", "is blank", "empty text"];
#[rustfmt::skip]
const REASONING: &[&str] = &[
    "`signature`", "thinking.signature", "thought_signature", "thought signature", "in `redacted_thinking`",
    "latest assistant message cannot be modified", "expected `thinking`", "must start with a thinking block",
    "invalid_encrypted_content", "encrypted content", "provided without its required", "item with id 'rs_",
];

impl Faults {
    /// Only that calls and results do not pair up.
    pub const UNPAIRED: Self = Self { unpaired: true, empty: false, reasoning: false, first_message: 0 };

    /// Reads the text or the body of an error. `None` if it does not blame the history.
    pub fn named_in(error: &str) -> Option<Self> {
        let error = error.to_ascii_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
        let path = error.split_once("messages.").and_then(|(_, rest)| rest.split(['.', ':']).next()?.parse().ok());
        let (unpaired, empty, reasoning) = (has(UNPAIRED), has(EMPTY), has(REASONING));
        (unpaired || empty || reasoning).then_some(Self {
            unpaired,
            empty,
            reasoning,
            first_message: path.unwrap_or(0),
        })
    }
}
