//! Messages, read last and only to tell apart cases that share a code or a status.
//!
//! The same words mean different things under different statuses ("too many tokens" is a throttle
//! under 429 and an overflow under 400), so each row names the first readings that it may refine.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::evidence::Evidence;
use super::pattern::{Pattern, compile};
use super::phrases::*;
use super::verdict::{Verdict, usual};
use crate::failure::Kind::{self, *};

struct Row {
    /// An error with neither a code nor a status is open to the rows that name `Other`.
    refines: &'static [Kind],
    patterns: &'static [&'static str],
    verdict: Verdict,
    /// Ends the sentence "the message …".
    says: &'static str,
}

/// The first row that matches decides.
const ROWS: &[Row] = &[
    Row {
        refines: &[RateLimited],
        patterns: &[r"\blimit:? 0($|[^.\d]|\.\D)", r"perday"],
        verdict: usual(QuotaExhausted),
        says: "names a daily quota, or a limit of zero",
    },
    Row {
        refines: &[RateLimited],
        patterns: &[r"request (is )?too large", r"message (\w+ )?larger than max", r"exceeds maximum size"],
        verdict: usual(ContextTooLong),
        says: "says that this one request is over the limit",
    },
    Row {
        refines: &[RateLimited],
        patterns: &[REFILLS, r"per.?(min|sec)|/ ?min\b|\b[rt]pm\b"],
        verdict: usual(RateLimited),
        says: "names a limit that soon refills",
    },
    Row {
        refines: &[RateLimited],
        patterns: &[r"(per|/).?(day|week|month)|\b(daily|weekly|monthly)\b|per 86400s"],
        verdict: usual(QuotaExhausted),
        says: "names a daily or monthly cap",
    },
    Row {
        refines: &[RateLimited, InvalidRequest, Permission, Auth, ServerError, Overloaded, Other],
        patterns: NO_CREDIT,
        verdict: usual(QuotaExhausted),
        says: "speaks of credit or a spending cap",
    },
    Row {
        refines: &[InvalidRequest, Permission],
        patterns: WRONG_REGION,
        verdict: Verdict::SHUT_OUT,
        says: "says that this region is not served",
    },
    Row {
        refines: &[RateLimited, InvalidRequest, ServerError, Other],
        patterns: BUSY,
        verdict: usual(Overloaded),
        says: "says that the service is busy",
    },
    // Google opens every throttle with a sentence that the next row looks for.
    Row {
        refines: &[RateLimited],
        patterns: SHORT_THROTTLE,
        verdict: usual(RateLimited),
        says: "names no lasting cap",
    },
    Row {
        refines: &[RateLimited, InvalidRequest, Permission, Auth, ServerError, Overloaded, Other],
        patterns: PLAN_SPENT,
        verdict: usual(QuotaExhausted),
        says: "says that the quota is used up",
    },
    Row {
        refines: &[InvalidRequest, Permission, ServerError, Other],
        patterns: THROTTLED,
        verdict: usual(RateLimited),
        says: "reports a rate limit",
    },
    // Under 429 these words may be a minute's quota.
    Row {
        refines: &[InvalidRequest, Permission, Auth],
        patterns: &[r"quota (\w+ ){0,2}(exceeded|reached)|exceeded (\w+ ){0,3}quota"],
        verdict: usual(QuotaExhausted),
        says: "says that the quota is used up",
    },
    // These statuses would otherwise have it retried, or taken for a bad key.
    Row {
        refines: &[RateLimited, Auth, ServerError],
        patterns: NOT_ENTITLED,
        verdict: Verdict::SHUT_OUT,
        says: "says that this plan or key does not cover the request",
    },
    Row {
        refines: &[QuotaExhausted],
        patterns: &[r"in.flight requests"],
        verdict: usual(RateLimited),
        says: "says that running requests hold the credit",
    },
    // A bad value for the output limit, which no shorter input would mend.
    Row {
        refines: &[InvalidRequest],
        patterns: &[
            r"allowed number of output tokens|supports at most \d+ completion tokens",
            r"max.?tokens.? must be less",
        ],
        verdict: usual(InvalidRequest),
        says: "rejects the output limit",
    },
    Row {
        refines: &[InvalidRequest, ServerError, Overloaded, Other],
        patterns: TOO_LONG,
        verdict: usual(ContextTooLong),
        says: "says that the input is too long",
    },
    // It may go on to cite a policy, but no content of this request is blocked.
    Row {
        refines: &[InvalidRequest, Permission],
        patterns: &[
            r"(account|organi[sz]ation|workspace|project)( \S+)? (has been|is|was) (suspended|disabled|deactivated|banned)",
        ],
        verdict: Verdict::SHUT_OUT,
        says: "says that the account is closed",
    },
    Row {
        refines: &[InvalidRequest, Permission, ServerError, Other],
        patterns: BLOCKED,
        verdict: usual(ContentBlocked),
        says: "cites a content policy",
    },
    Row {
        refines: &[InvalidRequest, Permission, Other],
        patterns: BAD_KEY,
        verdict: usual(Auth),
        says: "rejects the credentials",
    },
    Row {
        refines: &[NotFound],
        patterns: &[r"\bmodels?\b|deployment for this resource|no (allowed providers|endpoints)"],
        verdict: Verdict::NO_SUCH_MODEL,
        says: "is about the model",
    },
    Row {
        refines: &[InvalidRequest, Auth, ServerError, Overloaded, Other],
        patterns: NO_SUCH_MODEL,
        verdict: Verdict::NO_SUCH_MODEL,
        says: "says that there is no such model",
    },
    Row {
        refines: &[Conflict],
        patterns: &[r"in.progress|(still|currently) (being )?(process|running)|outstanding"],
        verdict: Verdict::IN_FLIGHT,
        says: "says that an earlier request is still running",
    },
    Row {
        refines: &[Conflict],
        patterns: &[r"concurrent|\blocked\b|please (try again|retry)"],
        verdict: Verdict::LOCKED,
        says: "says that the clash is temporary",
    },
    Row {
        refines: &[ServerError],
        patterns: &[r"(?m)^connection closed$"],
        verdict: usual(Network),
        says: "says that the connection closed",
    },
    Row {
        refines: &[ServerError, Other],
        patterns: &[r"(error parsing|failed to parse) (tool|function) call"],
        verdict: Verdict::BAD_SAMPLE,
        says: "reports a malformed tool call",
    },
    Row {
        refines: &[ServerError],
        patterns: NEVER_MENDS,
        verdict: Verdict::CANNOT_SERVE,
        says: "says that this server cannot serve the request",
    },
    Row {
        refines: &[InvalidRequest],
        patterns: SERVERS_FAULT,
        verdict: usual(ServerError),
        says: "reports a fault of the server's own",
    },
    Row { refines: &[Other], patterns: &[r"timed out|timeout"], verdict: usual(Timeout), says: "reports a timeout" },
];

/// A better verdict than `first`, and what the message says to earn it.
pub(super) fn refine(first: Option<Kind>, evidence: &Evidence) -> Option<(Verdict, &'static str)> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| ROWS.iter().map(|row| compile(row.patterns)).collect());
    // Read as words, a code that no table lists can still say what it means.
    let text = format!("{}{}", evidence.text, evidence.codes.join("\n").to_ascii_lowercase()).replace('_', " ");
    ROWS.iter()
        .zip(PATTERNS.iter())
        .find(|(row, pattern)| row.refines.contains(&first.unwrap_or(Other)) && pattern.is_match(&text))
        .map(|(row, _)| (row.verdict, row.says))
}

pub(super) fn refills(text: &str) -> bool {
    static PATTERN: Pattern = Pattern::any_of(&[REFILLS]);
    PATTERN.is_in(text)
}

/// Whether the message shows a throttle that has borrowed the code for no credit.
pub(super) fn is_only_a_throttle(text: &str) -> bool {
    static PATTERN: Pattern = Pattern::any_of(ONLY_A_THROTTLE);
    PATTERN.is_in(text)
}
