//! Settings: how they layer, and how a bad one is refused.

use undaunted::policy::KindSettings;
use undaunted::{Kind, Policy, Settings};

use crate::script::seconds;

#[test]
fn the_count_can_be_retries_or_attempts_in_any_layer() {
    let attempts = Policy::tool().with(&Settings::new().max_attempts(5)).unwrap();
    let retries = attempts.with(&Settings::new().max_retries(1)).unwrap();
    assert_eq!((attempts.max_retries(), retries.max_retries()), (4, 1));
    assert_eq!(retries.with(&Settings::new().max_attempts(1)).unwrap().max_retries(), 0);
}

#[test]
fn a_presets_cap_does_not_cut_a_chosen_delay() {
    let policy = Policy::tool().with(&Settings::new().initial_delay(seconds(20.0))).unwrap();
    assert_eq!(policy.delay(0), seconds(20.0));
}

#[test]
fn a_bad_value_set_in_code_is_named() {
    for (settings, words) in [
        (Settings::new().max_attempts(0), "`max_attempts`: it must be 1 or more, not 0"),
        (Settings::new().max_attempts(3).max_retries(2), "keep one"),
        (Settings::new().backoff_factor(-1.5), "`backoff_factor`: -1.5 is negative"),
        (Settings::new().max_rate(f64::NAN), "`max_rate`: it must be a number above 0, not NaN"),
        (Settings::new().timeout(seconds(0.0)), "`timeout`: 0s leaves no time"),
        (
            Settings::new().on(Kind::Timeout, KindSettings::new().backoff_factor(f64::INFINITY)),
            "`on.timeout.backoff_factor`",
        ),
    ] {
        let message = Policy::tool().with(&settings).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_bad_value_in_a_file_is_refused_with_its_line() {
    for (line, words) in [
        ("initial_delay = 200", "has no unit"),
        ("initial_delay = \"1.5\"", "has no unit"),
        ("max_wait = \"-3s\"", "is negative"),
        ("max_retries = -1", "is negative"),
        ("on.ratelimited.action = \"stop\"", "rate_limited"),
    ] {
        let message = toml::from_str::<Settings>(&format!("jitter = \"none\"\n{line}")).unwrap_err().to_string();
        assert!(message.contains("line 2") && message.contains(words), "{message}");
    }
}

#[test]
fn effective_settings_read_back_as_themselves() {
    let policy =
        Policy::model().with(&Settings::new().timeout(None).max_rate(2.5).initial_delay(seconds(1.5))).unwrap();
    let text = toml::to_string(&policy.effective()).unwrap();
    assert_eq!(Policy::tool().with(&toml::from_str(&text).unwrap()).unwrap().effective(), policy.effective());
}
