//! The rules that a user adds, so that nobody has to wait for a release.

use std::sync::Arc;

use http::HeaderMap;
use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, error_in};
use super::finish;
use super::pattern::same_code;
use crate::dialect::hint;
use crate::failure::{Action, Circumstance, Failure, Kind};

/// How much of a body is searched for a phrase.
const MAX_SEARCHED: usize = 64 << 10;

/// Says which kind of failure a status, a code or a phrase is. A rule with several of them needs all to match.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a rule with a `kind`, and a `status`, `code` or `phrase`")]
pub struct Rule {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(default, deserialize_with = "text_or_number", skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    phrase: Option<String>,
    kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    action: Option<Action>,
}

/// A user's rules, of which the first that matches decides. They are cheap to clone.
///
/// They reclassify failures, and never turn a success into one. No rule can make a write repeat.
///
/// ```
/// use std::time::SystemTime;
/// use undaunted::dialect::{self, Rule, Rules};
/// use undaunted::{Action, Kind};
///
/// let rules = Rules::new([Rule::new(Kind::Overloaded).with_status(400).with_phrase("warming up")])?;
/// let (headers, body) = (Default::default(), br#"{"error": "The engine is warming up."}"#);
/// let failure = dialect::classify(400, &headers, body, SystemTime::now()).unwrap();
/// assert_eq!(rules.apply(failure, &headers, body).action, Action::Retry);
/// # Ok::<(), dialect::InvalidRule>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Rule>")]
pub struct Rules(Arc<[Rule]>);

/// A rule that could never match, or would match too much.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("rule {number} {problem}")]
pub struct InvalidRule {
    number: usize,
    problem: &'static str,
}

impl Rule {
    /// A rule that gives this kind, with its usual action. It still needs something to match.
    pub const fn new(kind: Kind) -> Self {
        Self { status: None, code: None, phrase: None, kind, action: None }
    }

    /// Matches the response's HTTP status, or one that its body states.
    #[must_use]
    pub fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Matches an error's code or type, or a finish reason, whatever its case and punctuation.
    #[must_use]
    pub fn with_code(self, code: impl Into<String>) -> Self {
        Self { code: Some(code.into()), ..self }
    }

    /// Matches words in an error, whatever their case and spacing. They are plain text, not a pattern.
    #[must_use]
    pub fn with_phrase(self, phrase: impl Into<String>) -> Self {
        Self { phrase: Some(phrase.into()), ..self }
    }

    /// Sets what to do, in place of the kind's usual action.
    #[must_use]
    pub fn with_action(self, action: Action) -> Self {
        Self { action: Some(action), ..self }
    }

    fn problem(&self) -> Option<&'static str> {
        let has_words = self.code.is_some() || self.phrase.is_some();
        Some(match self.status {
            None if !has_words => "matches nothing: give it a `status`, a `code` or a `phrase`",
            Some(..200 | 300..400 | 600..) => "needs a `status` from 400 to 599, or a 2xx for an error inside one",
            Some(..400) if !has_words => "has a `status` that is a success, so it needs a `code` or a `phrase` too",
            _ if self.code.as_ref().is_some_and(|code| same_code(code, "")) => "has an empty `code`",
            _ if self.phrase.as_ref().is_some_and(|phrase| phrase.trim().is_empty()) => "has an empty `phrase`",
            _ => return None,
        })
    }

    fn matches(&self, status: Option<u16>, evidence: &Evidence, text: &str) -> bool {
        self.status.is_none_or(|wanted| status == Some(wanted) || evidence.status == Some(wanted))
            && self.code.as_ref().is_none_or(|wanted| evidence.has_code(wanted))
            && self.phrase.as_ref().is_none_or(|wanted| text.contains(&folded(wanted)))
    }
}

impl Rules {
    /// Checks the rules, and keeps them in order.
    pub fn new(rules: impl IntoIterator<Item = Rule>) -> Result<Self, InvalidRule> {
        let rules: Arc<[Rule]> = rules.into_iter().collect();
        let invalid =
            rules.iter().zip(1..).find_map(|(rule, number)| Some(InvalidRule { number, problem: rule.problem()? }));
        invalid.map_or(Ok(Self(rules)), Err)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The failure as the first matching rule would have it, or unchanged if none matches.
    ///
    /// `body` is what the failure was read from: a response's body, an event's data, or an error's text.
    #[must_use]
    pub fn apply(&self, failure: Failure, headers: &HeaderMap, body: &[u8]) -> Failure {
        if self.is_empty() {
            return failure;
        }
        let body = if is_about_an_answer(&failure) { Default::default() } else { error_in(body) };
        let mut evidence = Evidence::from_body(&body);
        evidence.add_headers(headers);
        evidence.codes.extend(finish::named_in(&failure).map(str::to_owned));
        let text =
            folded(&format!("{} {}", evidence.text, String::from_utf8_lossy(&body[..body.len().min(MAX_SEARCHED)])));
        let Some((rule, number)) =
            self.0.iter().zip(1..).find(|(rule, _)| rule.matches(failure.status, &evidence, &text))
        else {
            return failure;
        };
        let mut ruling = Failure::new(rule.kind).with_reason(format!("your rule {number}"));
        ruling.action = rule.action.unwrap_or(ruling.action);
        ruling.wait_hint = failure.wait_hint.or_else(|| hint::from_text(&evidence.text));
        // A table cannot vouch for what happened to a write, even after an error that nothing else recognises.
        (ruling.delivery, ruling.was_definite) = (failure.delivery, Some(failure.is_definite()));
        failure.overruled_by(ruling)
    }
}

impl TryFrom<Vec<Rule>> for Rules {
    type Error = InvalidRule;

    fn try_from(rules: Vec<Rule>) -> Result<Self, InvalidRule> {
        Self::new(rules)
    }
}

/// Text in lower case and evenly spaced, since a pasted phrase may have been wrapped or have no-break spaces.
fn folded(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Whether the body is a model's own words, which may be about any error at all.
fn is_about_an_answer(failure: &Failure) -> bool {
    finish::named_in(failure).is_some()
        || failure.is(Circumstance::Suspect)
        || (failure.is(Circumstance::Answered) && failure.kind == Kind::ContentBlocked)
        || failure.reason == super::answers::cut_short().reason
}

fn text_or_number<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a `code` must be a string or a whole number")]
    enum Code {
        Text(String),
        Number(i64),
    }
    Ok(Option::<Code>::deserialize(deserializer)?.map(|code| match code {
        Code::Text(text) => text,
        Code::Number(number) => number.to_string(),
    }))
}
