//! What makes a setting wrong.
//!
//! Each rule runs while a file is read, where the reader can point at the line, and again in
//! [`settings`] for values set in code.

use std::fmt::Display;

use serde::{Deserialize, Deserializer, de};

use super::{Limit, Settings};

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

fn count_from<const LEAST: i64>(count: i64) -> Result<i64, String> {
    match count {
        _ if count < 0 => Err(format!("{count} is negative; it must be {LEAST} or more")),
        _ if count < LEAST => Err(format!("it must be {LEAST} or more, not {count}")),
        _ if count > u32::MAX.into() => Err(format!("it must be at most {}, not {count}", u32::MAX)),
        _ => Ok(count),
    }
}

fn factor_rule(factor: f64) -> Result<f64, String> {
    match factor {
        _ if factor < 0.0 => Err(format!("{factor} is negative; it must be 0 or more")),
        _ if !factor.is_finite() => Err(format!("it must be a finite number, not {factor}")),
        _ => Ok(factor),
    }
}

fn rate_rule(rate: f64) -> Result<f64, String> {
    if rate.is_finite() && rate > 0.0 { Ok(rate) } else { Err(format!("it must be a number above 0, not {rate}")) }
}

fn timeout_rule(limit: Limit) -> Result<Limit, String> {
    match limit.0 {
        Some(span) if span.is_zero() => Err("0s leaves no time for anything; for no limit, use none".to_owned()),
        _ => Ok(limit),
    }
}

pub(super) fn settings(settings: &Settings) -> Result<(), PolicyError> {
    fn check<T>(name: &str, value: Option<T>, rule: Rule<T>) -> Result<(), PolicyError> {
        value.map(rule).transpose().map(drop).map_err(|problem| PolicyError::new(name, problem))
    }

    if let (Some(retries), Some(attempts)) = (settings.max_retries, settings.max_attempts) {
        let problem = format!("it is {attempts} and `max_retries` is {retries}; both set the same count, so keep one");
        return Err(PolicyError::new("max_attempts", problem));
    }
    check("max_attempts", settings.max_attempts.map(i64::from), count_from::<1>)?;
    check("max_in_flight", settings.max_in_flight.map(i64::from), count_from::<1>)?;
    check("max_queue", settings.max_queue.map(i64::from), count_from::<1>)?;
    check("backoff_factor", settings.backoff_factor, factor_rule)?;
    check("max_rate", settings.max_rate, rate_rule)?;
    check("timeout", settings.timeout, timeout_rule)?;
    check("first_token_timeout", settings.first_token_timeout, timeout_rule)?;
    check("idle_timeout", settings.idle_timeout, timeout_rule)?;
    check("deadline", settings.deadline, timeout_rule)?;
    for (kind, settings) in &settings.on {
        check(&format!("on.{kind}.backoff_factor"), settings.backoff_factor, factor_rule)?;
    }
    Ok(())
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
