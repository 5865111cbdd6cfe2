//! Gates and unknown writes, as the proxy serves them and as a person reads them.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Instant, SystemTime};

use serde::{Deserialize, Serialize};
use undaunted::gate::{Circuit, GateStatus, Gates};
use undaunted::ledger::UnknownWrite;
use undaunted::policy::Span;
use undaunted::store::{Store, StoreError};
use undaunted::text::printable;

#[derive(Serialize, Deserialize)]
pub(crate) struct Status {
    gates: Vec<NamedGate>,
    /// What an operator has taken out of service, which may have no gate yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    taken_out: Vec<String>,
    #[serde(flatten)]
    pub(crate) ledger: Ledger,
}

#[derive(Serialize, Deserialize)]
struct NamedGate {
    name: String,
    #[serde(flatten)]
    status: GateStatus,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ledger {
    store: String,
    /// Why the writes could not be listed.
    pub(crate) store_error: Option<String>,
    unknown_writes: Vec<UnknownWrite>,
    /// The command that settles one, lacking its last flag.
    resolve: String,
}

impl Status {
    /// Blocks while the store is read.
    pub(crate) fn of(gates: &Gates, store: &Store) -> Self {
        let taken_out = gates.taken_out();
        let gates = gates.statuses(Instant::now()).into_iter().map(|(name, status)| NamedGate { name, status });
        Self { gates: gates.collect(), taken_out, ledger: Ledger::new(store, store.pending()) }
    }
}

impl Ledger {
    pub(crate) fn new(store: &Store, pending: Result<Vec<UnknownWrite>, StoreError>) -> Self {
        let store_error = pending.as_ref().err().map(ToString::to_string);
        let unknown_writes = pending.unwrap_or_default();
        let resolve = store.resolve_command(if let [only] = &unknown_writes[..] { &only.id } else { "ID" });
        Self { store: store.to_string(), store_error, unknown_writes, resolve }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.gates.is_empty() && self.taken_out.is_empty() {
            writeln!(f, "No gate has anything to report.")?;
        }
        self.gates.iter().try_for_each(|gate| writeln!(f, "{gate}"))?;
        self.taken_out.iter().try_for_each(|selector| writeln!(f, "taken out  {}", printable(selector)))?;
        write!(f, "\n{}", self.ledger)
    }
}

impl fmt::Display for NamedGate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let GateStatus { circuit, in_flight, waiting, pace, paused_for, skipped_for, out_of_service, .. } = self.status;
        let circuit = match circuit {
            Circuit::Closed => "closed",
            Circuit::Open => "open",
            Circuit::HalfOpen => "half-open",
        };
        let notes = [
            out_of_service.then(|| "out of service".to_owned()),
            paused_for.map(|left| format!("paused for {}", Span::rounded(left))),
            skipped_for.map(|left| format!("skipped for {}", Span::rounded(left))),
            pace.map(|_| "paced".to_owned()),
            (in_flight > 0).then(|| format!("{in_flight} in flight")),
            (waiting > 0).then(|| format!("{waiting} waiting")),
        ];
        write!(f, "{circuit:<9}  {}", printable(&self.name))?;
        notes.iter().flatten().try_for_each(|note| write!(f, ", {note}"))
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(error) = &self.store_error {
            return write!(f, "Unknown writes cannot be listed: {}", printable(error));
        }
        if self.unknown_writes.is_empty() {
            return write!(f, "No unknown writes in {}.", printable(&self.store));
        }
        for write in &self.unknown_writes {
            let UnknownWrite { id, operation, key, summary, labels, includes, .. } = write;
            Particulars { id, operation, key, summary, labels, started: write.started_at() }.fmt(f)?;
            for UnknownWrite { operation, summary, key, .. } in includes {
                writeln!(f, "  includes   {}", printable(&format!("{operation} {summary}, key {key}")))?;
            }
            if write.still_running {
                writeln!(f, "  It is still running, and may settle itself.")?;
            }
            writeln!(f)?;
        }
        let command = printable(&self.resolve);
        write!(f, "Check with the receiver, then run one of:\n  {command} --happened\n  {command} --not-happened")
    }
}

/// The lines by which a person recognises a write.
pub(crate) struct Particulars<'a> {
    pub(crate) id: &'a str,
    pub(crate) operation: &'a str,
    pub(crate) key: &'a str,
    pub(crate) summary: &'a str,
    pub(crate) labels: &'a BTreeMap<String, String>,
    pub(crate) started: SystemTime,
}

impl fmt::Display for Particulars<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}  {}", printable(self.id), printable(self.operation))?;
        writeln!(f, "  started    {}", humantime::format_rfc3339_seconds(self.started))?;
        writeln!(f, "  arguments  {}", printable(self.summary))?;
        if self.key != self.id {
            writeln!(f, "  key        {}", printable(self.key))?;
        }
        self.labels
            .iter()
            .try_for_each(|(name, value)| writeln!(f, "  label      {}={}", printable(name), printable(value)))
    }
}
