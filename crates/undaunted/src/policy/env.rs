//! Settings from environment variables.

use super::settings::Settings;
use super::span::Span;
use super::validate::PolicyError;

type Reader = fn(Settings, &str) -> Result<Settings, String>;

const VARIABLES: [(&str, Reader); 4] = [
    ("MAX_ATTEMPTS", |settings, text| {
        Ok(settings.max_attempts(text.parse().map_err(|_| format!("`{text}` is not a whole number from 1"))?))
    }),
    ("INITIAL_DELAY", |settings, text| Ok(settings.initial_delay(delay(text)?))),
    ("MAX_DELAY", |settings, text| Ok(settings.max_delay(delay(text)?))),
    ("BACKOFF_FACTOR", |settings, text| {
        Ok(settings.backoff_factor(text.parse().map_err(|_| format!("`{text}` is not a number"))?))
    }),
];

impl Settings {
    /// Reads `<PREFIX>_RETRY_MAX_ATTEMPTS` (the first attempt included), `_RETRY_INITIAL_DELAY`,
    /// `_RETRY_MAX_DELAY` and `_RETRY_BACKOFF_FACTOR`. A delay with no unit is in milliseconds, and
    /// an empty variable is unset.
    pub fn from_env(prefix: &str) -> Result<Self, PolicyError> {
        Self::from_variables(prefix, |name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    fn from_variables(prefix: &str, get: impl Fn(&str) -> Option<String>) -> Result<Self, PolicyError> {
        VARIABLES.iter().try_fold(Self::new(), |settings, (suffix, read)| {
            let name = format!("{}_RETRY_{suffix}", prefix.trim_end_matches('_'));
            let Some(text) = get(&name).filter(|text| !text.trim().is_empty()) else { return Ok(settings) };
            let settings = read(settings, text.trim()).map_err(|problem| PolicyError::new(&name, problem))?;
            settings.validate().map_err(|error| error.renamed(name))?;
            Ok(settings)
        })
    }
}

fn delay(text: &str) -> Result<Span, String> {
    let unit = if text.parse::<f64>().is_ok() { "ms" } else { "" };
    format!("{text}{unit}").parse::<Span>().map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Settings, PolicyError> {
        Settings::from_variables("CRAWL", |name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
        })
    }

    #[test]
    fn a_bare_delay_is_milliseconds_and_the_count_is_total() {
        let settings = read(&[
            ("CRAWL_RETRY_MAX_ATTEMPTS", "5"),
            ("CRAWL_RETRY_INITIAL_DELAY", " 2000\r"),
            ("CRAWL_RETRY_MAX_DELAY", "1.5m"),
            ("CRAWL_RETRY_BACKOFF_FACTOR", "1.5"),
        ]);
        let expected = Settings::new()
            .max_attempts(5)
            .initial_delay(Duration::from_secs(2))
            .max_delay(Duration::from_secs(90))
            .backoff_factor(1.5);
        assert_eq!(settings, Ok(expected));
    }

    #[test]
    fn an_empty_variable_is_unset() {
        assert_eq!(read(&[("CRAWL_RETRY_MAX_DELAY", "")]), Ok(Settings::new()));
    }

    #[test]
    fn a_bad_variable_is_named_with_its_value() {
        for (name, value) in [
            ("CRAWL_RETRY_MAX_ATTEMPTS", "0"),
            ("CRAWL_RETRY_MAX_ATTEMPTS", "many"),
            ("CRAWL_RETRY_INITIAL_DELAY", "-5"),
            ("CRAWL_RETRY_BACKOFF_FACTOR", "-2"),
        ] {
            let message = read(&[(name, value)]).unwrap_err().to_string();
            assert!(message.contains(name) && message.contains(value), "{message}");
        }
    }
}
