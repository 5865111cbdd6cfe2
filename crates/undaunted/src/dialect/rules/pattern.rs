//! How the tables match codes and messages.

use std::sync::OnceLock;

use regex_lite::Regex;

/// Alternatives, compiled when they are first needed.
pub(super) struct Pattern {
    alternatives: &'static [&'static str],
    regex: OnceLock<Regex>,
}

impl Pattern {
    pub(super) const fn any_of(alternatives: &'static [&'static str]) -> Self {
        Self { alternatives, regex: OnceLock::new() }
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.regex().is_match(text)
    }

    /// The numbers that the first match captures, in order.
    pub(super) fn numbers_in(&self, text: &str) -> Vec<u64> {
        let captures = self.regex().captures(text);
        let groups = captures.iter().flat_map(|captures| captures.iter().skip(1).flatten());
        groups.filter_map(|group| group.as_str().replace(',', "").parse().ok()).collect()
    }

    fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| compile(self.alternatives))
    }
}

pub(super) fn compile(alternatives: &[&str]) -> Regex {
    Regex::new(&alternatives.join("|")).expect("the patterns are valid")
}

/// Whether two codes differ only in case and punctuation, as `not-found` and `NOT_FOUND` do.
pub(super) fn same_code(a: &str, b: &str) -> bool {
    let letters = |code| str::bytes(code).filter(|byte| !byte.is_ascii_punctuation() && *byte != b' ');
    letters(a).map(|byte| byte.to_ascii_lowercase()).eq(letters(b).map(|byte| byte.to_ascii_lowercase()))
}
