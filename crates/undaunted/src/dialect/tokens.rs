//! Token counts, under each provider's names.

use serde::Deserialize;

use super::json::Field;
use crate::Usage;

#[derive(Deserialize)]
struct Counts {
    #[serde(alias = "prompt_tokens", alias = "promptTokenCount", alias = "inputTokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "completion_tokens", alias = "candidatesTokenCount", alias = "outputTokens")]
    output_tokens: Option<u64>,
    #[serde(alias = "prompt_tokens_details")]
    input_tokens_details: Option<Details>,
    #[serde(rename = "cachedContentTokenCount", alias = "prompt_cache_hit_tokens")]
    cached: Option<u64>,

    // Anthropic, Bedrock and Gemini count these apart from the totals above.
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: Option<u64>,
    #[serde(alias = "cacheWriteInputTokens")]
    cache_creation_input_tokens: Option<u64>,
    #[serde(rename = "toolUsePromptTokenCount")]
    tool_results: Option<u64>,
    #[serde(rename = "thoughtsTokenCount")]
    thoughts: Option<u64>,
}

#[derive(Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
}

/// Reads a `usage` or `usageMetadata` object.
pub(super) fn usage(field: Field<'_>) -> Option<Usage> {
    let counts: Counts = field.parse()?;
    counts.input_tokens.or(counts.output_tokens)?;
    let sum = |parts: &[Option<u64>]| parts.iter().flatten().fold(0, |sum: u64, part| sum.saturating_add(*part));
    let cached_within = counts.input_tokens_details.and_then(|details| details.cached_tokens).or(counts.cached);
    // A gateway that gives OpenAI's details beside Anthropic's names has already added the cache in.
    let input = match cached_within {
        Some(_) => sum(&[counts.input_tokens, counts.tool_results]),
        None => sum(&[
            counts.input_tokens,
            counts.tool_results,
            counts.cache_read_input_tokens,
            counts.cache_creation_input_tokens,
        ]),
    };
    let cached = cached_within.or(counts.cache_read_input_tokens).unwrap_or(0);
    Some(Usage::new(input, sum(&[counts.output_tokens, counts.thoughts])).with_cached(cached))
}
