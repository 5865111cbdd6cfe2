//! What an operator can tell gates to do, and which gates an order is for.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

/// An operator's order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Order {
    /// End any pause, and let a caller try the target at once.
    TryNow,
    /// Send the target nothing more. Callers go to a fallback, or wait as if it were down.
    TakeOut,
    /// Undo a [`TakeOut`](Self::TakeOut) of the same selector.
    PutBack,
}

/// An order that this process has obeyed, and that the rest of its fleet has not heard.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the order did not reach the fleet: {0}")]
pub struct Unheard(pub(crate) String);

/// Carries an order to a fleet, and blocks until it is recorded there.
pub(crate) type Broadcast = Arc<dyn Fn(Order, &str) -> Result<(), Unheard> + Send + Sync>;

/// Whether an order for `selector` is one for the gate called `name`.
///
/// A selector is a gate's name, or the part of one before a space or a `#`. So with
/// [`model_gate_name`](super::model_gate_name), it may be an origin, or an origin and a model.
///
/// ```
/// use undaunted::gate::{model_gate_name, selects};
///
/// let name = model_gate_name("https://api.example", "small", ["key"]);
/// assert!(selects("https://api.example", &name) && selects("https://api.example small", &name));
/// assert!(!selects("https://api.example sm", &name));
/// ```
pub fn selects(selector: &str, name: &str) -> bool {
    name.strip_prefix(selector).is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '#']))
}

/// The orders that stand for a set of gates, including gates that are made later.
#[derive(Default)]
pub(super) struct Steering {
    pub(super) taken_out: BTreeSet<String>,
    pub(super) broadcast: Option<Broadcast>,
    /// Held while gates are being told of a change, so that two orders do not cross.
    pub(super) turn: Arc<Mutex<()>>,
}

impl Steering {
    pub(super) fn is_out(&self, name: &str) -> bool {
        self.taken_out.iter().any(|selector| selects(selector, name))
    }
}

impl fmt::Debug for Steering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Steering").field("taken_out", &self.taken_out).finish_non_exhaustive()
    }
}
