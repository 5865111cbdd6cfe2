//! What makes a setting wrong.
//!
//! Each rule runs while a file is read, where the reader can point at the line, and again in
//! `Settings::validate` for values set in code.

use std::fmt::Display;

use serde::{Deserialize, Deserializer, de};

use super::span::Limit;

/// A setting that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{setting}`: {problem}")]
pub struct PolicyError {
    setting: String,
    problem: String,
}

impl PolicyError {
    pub(super) fn new(setting: impl Into<String>, problem: impl Display) -> Self {
        Self { setting: setting.into(), problem: problem.to_string() }
    }

    pub(super) fn renamed(self, setting: String) -> Self {
        Self { setting, ..self }
    }

    /// The name of the setting, or of the environment variable.
    pub fn setting(&self) -> &str {
        &self.setting
    }
}

type Rule<T> = fn(T) -> Result<T, String>;

pub(super) fn count_from<const LEAST: i64>(count: i64) -> Result<i64, String> {
    match count {
        _ if count < 0 => Err(format!("{count} is negative; it must be {LEAST} or more")),
        _ if count < LEAST => Err(format!("it must be {LEAST} or more, not {count}")),
        _ if count > u32::MAX.into() => Err(format!("it must be at most {}, not {count}", u32::MAX)),
        _ => Ok(count),
    }
}

pub(super) fn factor_rule(factor: f64) -> Result<f64, String> {
    match factor {
        _ if factor < 0.0 => Err(format!("{factor} is negative; it must be 0 or more")),
        _ if !factor.is_finite() => Err(format!("it must be a finite number, not {factor}")),
        _ => Ok(factor),
    }
}

pub(super) fn rate_rule(rate: f64) -> Result<f64, String> {
    if rate.is_finite() && rate > 0.0 { Ok(rate) } else { Err(format!("it must be a number above 0, not {rate}")) }
}

pub(super) fn timeout_rule(limit: Limit) -> Result<Limit, String> {
    match limit.0 {
        Some(span) if span.is_zero() => Err("0s leaves no time for anything; for no limit, use none".to_owned()),
        _ => Ok(limit),
    }
}

pub(super) fn check<T>(name: &str, value: Option<T>, rule: Rule<T>) -> Result<(), PolicyError> {
    value.map(rule).transpose().map(drop).map_err(|problem| PolicyError::new(name, problem))
}

fn read<'de, T: Deserialize<'de>, D: Deserializer<'de>>(from: D, rule: Rule<T>) -> Result<Option<T>, D::Error> {
    Option::deserialize(from)?.map(rule).transpose().map_err(de::Error::custom)
}

pub(super) fn count<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    Ok(read(from, count_from::<0>)?.map(|count| count as u32))
}

pub(super) fn positive_count<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    Ok(read(from, count_from::<1>)?.map(|count| count as u32))
}

pub(super) fn factor<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    read(from, factor_rule)
}

pub(super) fn rate<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    read(from, rate_rule)
}

pub(super) fn timeout<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Limit>, D::Error> {
    read(from, timeout_rule)
}
