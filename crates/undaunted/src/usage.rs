//! Tokens used, and what they cost.

use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

/// The tokens that a model call used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Every token read, cached ones included.
    pub input_tokens: u64,
    /// Every token written, reasoning included.
    pub output_tokens: u64,
    /// The part of the input that came from the provider's cache.
    #[serde(default)]
    pub cached_input_tokens: u64,
}

impl Usage {
    /// Usage with nothing cached.
    pub const fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, cached_input_tokens: 0 }
    }

    /// Sets how much of the input came from the cache.
    #[must_use]
    pub const fn with_cached(self, cached_input_tokens: u64) -> Self {
        Self { cached_input_tokens, ..self }
    }

    /// What it adds to an earlier count of the same attempt.
    pub(crate) const fn beyond(self, earlier: Self) -> Self {
        let input = self.input_tokens.saturating_sub(earlier.input_tokens);
        let cached = self.cached_input_tokens.saturating_sub(earlier.cached_input_tokens);
        Self::new(input, self.output_tokens.saturating_sub(earlier.output_tokens)).with_cached(cached)
    }

    /// Input and output together.
    pub const fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cached_input_tokens: self.cached_input_tokens.saturating_add(other.cached_input_tokens),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// What a target charges for a million tokens, in whatever currency you count in.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Prices {
    /// For input.
    #[serde(deserialize_with = "price")]
    pub input: f64,
    /// For output.
    #[serde(deserialize_with = "price")]
    pub output: f64,
    /// For cached input; the input price if unset.
    #[serde(default, deserialize_with = "optional_price", skip_serializing_if = "Option::is_none")]
    pub cached_input: Option<f64>,
}

impl Prices {
    /// Prices for a million input tokens and a million output tokens.
    pub const fn per_million(input: f64, output: f64) -> Self {
        Self { input, output, cached_input: None }
    }

    /// Sets the price of a million cached input tokens.
    #[must_use]
    pub const fn with_cached_input(self, price: f64) -> Self {
        Self { cached_input: Some(price), ..self }
    }

    /// What `usage` costs.
    pub fn cost(self, usage: Usage) -> f64 {
        let cached = usage.cached_input_tokens.min(usage.input_tokens);
        let fresh = usage.input_tokens - cached;
        let per_million = fresh as f64 * self.input
            + cached as f64 * self.cached_input.unwrap_or(self.input)
            + usage.output_tokens as f64 * self.output;
        per_million / 1e6
    }
}

fn price<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    match f64::deserialize(deserializer)? {
        price if price.is_finite() && price >= 0.0 => Ok(price),
        price => Err(serde::de::Error::custom(format!("a price must be 0 or more, not {price}"))),
    }
}

fn optional_price<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    price(deserializer).map(Some)
}
