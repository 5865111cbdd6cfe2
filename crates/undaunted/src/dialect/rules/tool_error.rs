//! The text of a tool's error result, which comes with no code.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::pattern::compile;
use super::phrases::THROTTLED;
use crate::dialect::hint;
use crate::failure::Kind::{self, *};
use crate::failure::{Action, Circumstance, Failure};

/// Classifies the text of a tool's error result.
///
/// The text is meant for the model and may quote anything, such as a log or the arguments. So it is
/// transient only if its opening plainly says so, and otherwise it is the tool's answer.
pub(crate) fn tool_error(text: &str) -> Failure {
    const OPENING: usize = 300;
    const STATUS: &str = r"\b(http|status|code|error)( error| code| status)?\W{1,3}";
    static PLAIN: LazyLock<[(Regex, Kind, &str); 5]> = LazyLock::new(|| {
        let with_status = |patterns: &[&str], status| compile(&[&patterns.join("|"), &format!(r"{STATUS}{status}\b")]);
        let about_the_call =
            r"invalid|validation|not found|no such|no match|must be|exit(ed with)? (code|status)|assert";
        let outage = r"(service|temporarily) unavailable|(is|are) (\w+ )?overloaded|bad gateway";
        let network = r"econn(reset|refused)|eai.again|connection (reset|refused)|socket hang up";
        let timeout = r"etimedout|gateway time.?out|(request|connection|read) timed out";
        [
            (compile(&[about_the_call]), InvalidRequest, "the tool returned an error"),
            (with_status(THROTTLED, "429"), RateLimited, "the tool reports a rate limit"),
            (with_status(&[outage], "(50[23]|529)"), Overloaded, "the tool reports an outage"),
            (with_status(&[timeout], "504"), Timeout, "the tool reports a timeout"),
            (compile(&[network]), Network, "the tool reports a lost connection"),
        ]
    });
    let opening = text.trim_start().lines().next().unwrap_or("");
    let opening = opening[..opening.floor_char_boundary(OPENING)].to_ascii_lowercase();
    let &(_, kind, reason) = PLAIN.iter().find(|(pattern, ..)| pattern.is_match(&opening)).unwrap_or(&PLAIN[0]);
    let failure = Failure::new(kind).with_reason(reason);
    match failure.action {
        Action::Retry => failure.with_wait_hint(hint::from_text(&opening)),
        _ => failure.with_circumstance(Circumstance::Answered),
    }
}
