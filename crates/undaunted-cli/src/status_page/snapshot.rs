//! What the page asks for every second, and what it is told.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use undaunted::Kind;
use undaunted::gate::GateStatus;

use super::state::State;
use super::timeline::Bar;
use super::totals::Totals;
use super::troubled::Call;

/// A target may have a gate for each of thousands of keys. The worst are listed.
const MOST_GATES: usize = 6;

pub(crate) struct Query {
    /// The time that the timelines cover.
    pub(super) span: Duration,
    /// The id of the latest troubled call that the page has.
    pub(super) after: u64,
}

#[derive(Serialize)]
pub(crate) struct Snapshot {
    pub(super) version: &'static str,
    pub(super) started_ms: i64,
    pub(super) now_ms: i64,
    /// How long each bar of a timeline lasts, and when the latest began.
    pub(super) bar_ms: i64,
    pub(super) latest_bar_ms: i64,
    /// Whether its gates are shared through Redis.
    pub(super) is_fleet: bool,
    pub(super) waiting: usize,
    pub(super) totals: Totals,
    pub(crate) targets: Vec<TargetView>,
    pub(super) calls: Vec<Arc<Call>>,
}

/// A target of the configuration or, with no `route`, a troubled gate that belongs to none.
#[derive(Default, Serialize)]
pub(crate) struct TargetView {
    /// What an order calls it.
    pub(super) id: String,
    pub(crate) route: Option<String>,
    pub(crate) name: String,
    pub(super) origin: Option<String>,
    pub(super) model: Option<String>,
    pub(super) is_fallback: bool,
    pub(crate) state: State,
    /// Whether any of it is out of service.
    pub(super) is_out: bool,
    pub(crate) waiting: usize,
    pub(super) in_flight: u32,
    pub(super) last_failure: Option<LastFailure>,
    pub(super) gate_count: usize,
    pub(super) gates: Vec<GateView>,
    pub(super) timeline: Vec<Bar>,
}

#[derive(Serialize)]
pub(super) struct LastFailure {
    pub(super) kind: Kind,
    pub(super) at_ms: i64,
}

#[derive(Serialize)]
pub(super) struct GateView {
    name: String,
    state: State,
    #[serde(flatten)]
    status: GateStatus,
}

impl Query {
    /// Reads `span=SECONDS&after=ID`. What is missing or malformed is the last hour, and every call.
    pub(crate) fn parse(query: &str) -> Self {
        let number = |name| url::form_urlencoded::parse(query.as_bytes()).find(|it| it.0 == name)?.1.parse().ok();
        Self { span: Duration::from_secs(number("span").unwrap_or(3600)), after: number("after").unwrap_or(0) }
    }
}

impl TargetView {
    /// As much as its gates can say.
    pub(super) fn of(mut gates: Vec<&(String, GateStatus)>) -> Self {
        gates.sort_by_key(|(_, status)| std::cmp::Reverse((State::of_gate(status), status.waiting)));
        let statuses = || gates.iter().map(|(_, status)| status);
        let view = |(name, status): &&(String, GateStatus)| GateView {
            name: name.clone(),
            state: State::of_gate(status),
            status: status.clone(),
        };
        Self {
            state: State::together(statuses().map(State::of_gate)),
            is_out: statuses().any(|status| status.out_of_service),
            waiting: statuses().map(|status| status.waiting).sum(),
            in_flight: statuses().map(|status| status.in_flight).sum(),
            gate_count: gates.len(),
            gates: gates.iter().take(MOST_GATES).map(view).collect(),
            ..Self::default()
        }
    }
}
