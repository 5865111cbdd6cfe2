//! Messages, read last and only to tell apart cases that share a code or a status.
//!
//! The same words mean different things under different statuses ("too many tokens" is a throttle
//! under 429 and an overflow under 400), so each row names the first readings that it may refine.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::evidence::Evidence;
use super::pattern::{Pattern, compile};
use super::verdict::{Verdict, usual};
use crate::failure::Kind::{self, *};

struct Row {
    /// An error with neither a code nor a status is open to the rows that name `Other`.
    refines: &'static [Kind],
    /// Alternatives, matched against lower-case text in which `_` has become a space.
    patterns: &'static [&'static str],
    verdict: Verdict,
    /// Ends the sentence "the message …".
    says: &'static str,
}

pub(super) const THROTTLED: &[&str] = &[
    r"rate.?limit(s| has been| was| is)? (exceeded|reached|hit)",
    r"(exceeded|reached|hit) (\w+ ){0,3}rate.?limit",
    r"rate.?limited|too many requests|request was throttled|abuse detection",
];

const BUSY: &[&str] = &[
    r"overloaded|high (demand|traffic)|(server|service|model) (is )?(too )?busy|(is loading|loading model)",
    r"(at|over|no|insufficient|out of) capacity|capacity (exceeded|exhausted)|(service|temporarily) unavailable",
];

/// A bucket that gives its running count refills bit by bit, even if it is a daily one.
const REFILLS: &str = r"used:? ~?\d+, requested|\((rpd|tpd)\)";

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
        patterns: &[
            r"(credit|account) balance|insufficient (account )?(balance|credits?|funds|quota)",
            r"balance is (too low|insuff)",
            r"(out of|no|any|enough|more|all available) credits|credits (are|have been) (depleted|exhausted|used)",
            r"spend(ing)? (limit|cap)|billing (hard )?limit|api usage limits?|budget (has been )?exceeded",
            r"(key|credit) limit exceeded|requires billing|out of (call volume )?quota",
        ],
        verdict: usual(QuotaExhausted),
        says: "speaks of credit or a spending cap",
    },
    Row {
        refines: &[RateLimited, ServerError, Other],
        patterns: BUSY,
        verdict: usual(Overloaded),
        says: "says that the service is busy",
    },
    // Google opens every throttle with the sentence that the next row looks for.
    Row {
        refines: &[RateLimited],
        patterns: &[
            r"resource exhausted|ai\.google\.dev|retry in \d|#token-limit|concurren",
            r"(again|resets?) in [\d.]+ ?(ms|s|sec)",
        ],
        verdict: usual(RateLimited),
        says: "names no lasting cap",
    },
    Row {
        refines: &[RateLimited, InvalidRequest, Permission, Auth, ServerError, Other],
        patterns: &[r"exceeded your (current )?quota", r"usage limit|out of (\w+ )?usage"],
        verdict: usual(QuotaExhausted),
        says: "says that the quota is used up",
    },
    Row {
        refines: &[InvalidRequest, Permission, ServerError, Other],
        patterns: THROTTLED,
        verdict: usual(RateLimited),
        says: "reports a rate limit",
    },
    Row {
        refines: &[InvalidRequest],
        patterns: &[r"\bdegraded\b"],
        verdict: usual(Overloaded),
        says: "says that the service is degraded",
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
        refines: &[InvalidRequest, ServerError, Other],
        patterns: &[
            r"(exceed|longer than|greater than|larger than|over(flow)?s? ).{0,60}context.(length|window|size|limit)",
            r"context.(length|window|size|limit).{0,40}(exceed|overflow|too (long|small)|is only|of only|is full)",
            r"max(imum)? (context|prompt|input|sequence|model) len|(maximum|model's) context (window|size)",
            r"(prompt|input|conversation|messages|context)( size| length| text)?( is| was| are)? too (long|large|big)",
            r"(request|payload)( body| size)?( is| was)? too (long|large|big)",
            r"(prompt|input) (token count|tokens|length|size).{0,60}(exceed|limit of|only supports)",
            r"too many (input |prompt |total text )?(tokens|bytes)|token limit (exceeded|reached)",
            r"exceed\w* (\w+ ){0,3}token limit|(payload|request|body) size exceeds|reduce the length of the",
            r"configured context size|maximum allowed input length|tokens in request more than|entity too large",
            r"tokens in the prompt exceeds|range of input length",
            r"max tokens must be at least 1, got -|tokens \+ .max new tokens. must be|must have less than \d+ tokens",
        ],
        verdict: usual(ContextTooLong),
        says: "says that the input is too long",
    },
    Row {
        refines: &[InvalidRequest, Permission, Other],
        patterns: &[
            r"content (management |filtering )?polic|usage polic|content exists risk|safety (reasons|system)",
            r"(was|been) flagged|flagged (for|as|by)|inappropriate content|blocked by (\w+ ){0,2}(filter|guardrail)",
        ],
        verdict: usual(ContentBlocked),
        says: "cites a content policy",
    },
    Row {
        refines: &[InvalidRequest, Permission, Other],
        patterns: &[
            r"(invalid|incorrect|missing|expired|wrong) (x-)?api.?key",
            r"api.?key (is )?(not valid|invalid|expired|missing)",
            r"security token.{0,40}(invalid|expired)|bad credentials|authentication (failed|fails)",
        ],
        verdict: usual(Auth),
        says: "rejects the credentials",
    },
    Row {
        refines: &[InvalidRequest, Permission],
        patterns: &[
            r"(location|region|country|territory) (is )?not supported|unsupported (countr|region|location)",
            r"not (available|supported) in your (country|region|location)",
        ],
        verdict: Verdict::SHUT_OUT,
        says: "says that this region is not served",
    },
    Row {
        refines: &[NotFound],
        patterns: &[r"\bmodels?\b|deployment for this resource|no (allowed providers|endpoints)"],
        verdict: Verdict::NO_SUCH_MODEL,
        says: "is about the model",
    },
    Row {
        refines: &[InvalidRequest, Other],
        patterns: &[
            r"\bmodel:?( \S+)? (was |is |does )?not (found|exist)|model identifier is invalid|not a valid model",
            r"(unknown|invalid|unsupported|no such) model( name| id)?($|[:.\n]| [`'\x22])",
            r"\bmodel( \S+)? (has been|was|is) (decommissioned|deprecated|retired)",
        ],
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
        patterns: &[r"error parsing tool call"],
        verdict: Verdict::BAD_SAMPLE,
        says: "reports a malformed tool call",
    },
    Row {
        refines: &[ServerError],
        patterns: &[r"requires more system memory|jinja"],
        verdict: Verdict::CANNOT_SERVE,
        says: "says that this server cannot serve the request",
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

/// Whether the message shows a throttle that has borrowed the code for no credit, as Alibaba's does.
pub(super) fn is_only_a_throttle(text: &str) -> bool {
    static PATTERN: Pattern = Pattern::any_of(&[
        r"#(token|rate)-limit|allocated quota exceeded",
        r"(tokens|requests) per (min|sec)|per.(minute|second) (\w+ )?(quota|limit)|\b[rt]pm\b",
    ]);
    PATTERN.is_in(text)
}
