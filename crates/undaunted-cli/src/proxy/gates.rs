//! The gates: one for each origin, model and key, so that one account's rate limit or one model's outage holds up
//! nobody else.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use serde::Serialize;
use undaunted::Gate;
use undaunted::gate::GateStatus;

use super::keys::Fingerprint;
use super::recent::Recent;

const MAX_GATES: usize = 10_000;
/// Clients choose the model's name, so only this much of it is kept or shown.
const MAX_MODEL: usize = 200;

pub(super) struct Gates(Mutex<Recent<Gate>>);

#[derive(Serialize)]
pub(super) struct NamedStatus {
    name: String,
    #[serde(flatten)]
    pub(super) status: GateStatus,
}

impl Gates {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Recent::new(MAX_GATES)))
    }

    /// The gate's name is the same in every process, and holds no key.
    pub(super) fn get(&self, origin: &str, model: Option<&str>, key: Fingerprint) -> Gate {
        let mut name = String::with_capacity(128);
        name.extend([origin, " "]);
        if let Some(model) = model {
            name.extend(printable(model));
            name.push(' ');
        }
        name.push('#');
        name.extend(key.digits().take(16));
        let mut gates = self.lock();
        gates.get(&name).unwrap_or_else(|| {
            let gate = Gate::new(name.as_str());
            gates.insert(name.into(), gate.clone());
            gate
        })
    }

    /// Every gate, in order of name.
    pub(super) fn statuses(&self) -> Vec<NamedStatus> {
        let mut gates: Vec<Gate> = self.lock().iter().map(|(_, gate)| gate.clone()).collect();
        gates.sort_unstable_by(|one, other| one.name().cmp(other.name()));
        let now = Instant::now();
        gates.iter().map(|gate| NamedStatus { name: gate.name().to_owned(), status: gate.status(now) }).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Recent<Gate>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A model's name as it may appear in a log line.
pub(super) fn printable(model: &str) -> impl Iterator<Item = char> {
    model.chars().take(MAX_MODEL).map(|letter| if letter.is_control() { char::REPLACEMENT_CHARACTER } else { letter })
}
