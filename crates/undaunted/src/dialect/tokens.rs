//! Token counts, under each provider's names.

use serde::Deserialize;

use super::json::Field;
use crate::Usage;

#[derive(Deserialize)]
struct Counts {
    // Some gateways send both of OpenAI's sets of names, so these cannot be aliases.
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    #[serde(alias = "promptTokenCount", alias = "inputTokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "candidatesTokenCount", alias = "outputTokens")]
    output_tokens: Option<u64>,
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
    let (input, output) =
        (counts.prompt_tokens.or(counts.input_tokens), counts.completion_tokens.or(counts.output_tokens));
    input.or(output)?;
    let sum = |parts: &[Option<u64>]| parts.iter().flatten().fold(0, |sum: u64, part| sum.saturating_add(*part));
    let details = counts.prompt_tokens_details.or(counts.input_tokens_details);
    let cached_within = details.and_then(|details| details.cached_tokens).or(counts.cached);
    // A gateway that gives OpenAI's details beside Anthropic's names has already added the cache in.
    let cached_apart =
        cached_within.is_none().then(|| sum(&[counts.cache_read_input_tokens, counts.cache_creation_input_tokens]));
    let usage = Usage::new(sum(&[input, counts.tool_results, cached_apart]), sum(&[output, counts.thoughts]));
    Some(usage.with_cached(cached_within.or(counts.cache_read_input_tokens).unwrap_or(0)))
}
