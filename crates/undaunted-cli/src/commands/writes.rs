//! `undaunted writes`.

use std::fmt;
use std::time::SystemTime;

use humantime::format_rfc3339_seconds;
use miette::IntoDiagnostic;
use undaunted::ledger::{HistoryEntry, HistoryFilter, WriteState};
use undaunted::text::printable;

use super::store::{StoreArg, json_for_terminal};
use crate::status::Particulars;

/// How many are shown to a person who has set no limit.
const SCREENFUL: usize = 50;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only the write with this id
    id: Option<String>,
    /// Only this tool or operation
    #[arg(long, visible_alias = "tool", value_name = "NAME")]
    operation: Option<String>,
    /// Only writes with this key
    #[arg(long)]
    key: Option<String>,
    /// Only writes in these states: running, done, error, failed, suspended, unknown
    #[arg(long, value_delimiter = ',', value_parser = state)]
    state: Vec<WriteState>,
    /// Only writes with this label; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = super::store::label)]
    label: Vec<(String, String)>,
    /// Only writes that this person or job settled or reopened
    #[arg(long, value_name = "NAME")]
    settled_by: Option<String>,
    /// Only writes that began or changed within this long, such as 3d, or since a UTC date or time
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<SystemTime>,
    /// Only the latest N writes [default: 50, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArg,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let store = self.store.open_existing()?;
        let mut filter = HistoryFilter::default();
        (filter.id, filter.operation, filter.key, filter.states) = (self.id, self.operation, self.key, self.state);
        (filter.labels, filter.settled_by) = (self.label.into_iter().collect(), self.settled_by);
        // One more than is shown, to tell whether any are left out.
        (filter.since, filter.limit) = (self.since, self.limit.or((!self.json).then_some(SCREENFUL + 1)));
        let entries = store.history(&filter).into_diagnostic()?;
        if self.json {
            return super::print(&json_for_terminal(&entries)?);
        }
        let left_out = usize::from(self.limit.is_none() && entries.len() > SCREENFUL);
        let mut blocks: Vec<_> = entries[left_out..].iter().map(|entry| Shown(entry).to_string()).collect();
        if entries.is_empty() {
            blocks.push(format!("No such writes in {}.", printable(&store.to_string())));
        } else if left_out > 0 {
            blocks.push(format!("These are the latest {SCREENFUL}. For more, pass --limit."));
        }
        super::print(blocks.join("\n").trim_end())
    }
}

struct Shown<'a>(&'a HistoryEntry);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(entry @ HistoryEntry { id, operation, key, summary, labels, state, .. }) = self;
        Particulars { id, operation, key, summary, labels, started: entry.started_at() }.fmt(f)?;
        writeln!(f, "  state      {state}, since {}", format_rfc3339_seconds(entry.changed_at()))?;
        entry.settlements.iter().try_for_each(|settlement| writeln!(f, "  {}", printable(&settlement.to_string())))
    }
}

fn state(text: &str) -> Result<WriteState, &'static str> {
    serde_json::from_value(text.into()).or(Err("expected running, done, error, failed, suspended or unknown"))
}

fn since(text: &str) -> Result<SystemTime, &'static str> {
    let ago = |age| SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH);
    let moment = |text: &str| humantime::parse_rfc3339_weak(text).ok();
    (humantime::parse_duration(text).ok().map(ago))
        .or_else(|| moment(text).or_else(|| moment(&format!("{text}T00:00:00"))))
        .ok_or("expected a length of time such as 3d, or a UTC time such as 2026-03-02 or 2026-03-02T09:00:00Z")
}
