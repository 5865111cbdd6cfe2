//! From an order that names a target to orders for its gates.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use undaunted::gate::{Gates, Order, Unheard, selects};
use undaunted::text::printable;

use super::target_list::TargetList;

/// An order, as the page and the commands send it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Steer {
    pub(crate) order: Order,
    /// `ROUTE/NAME`, a target's name alone, or what selects gates.
    pub(crate) target: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("there is no target or gate called `{0}`; the targets are {1}")]
    Unknown(String, String),
    #[error(
        "`{0}` has had no call yet, so it cannot be told from another target at its address; name it as 'ADDRESS MODEL'"
    )]
    Indistinct(String),
    #[error("`{0}` is out of service, so put it back first")]
    OutOfService(String),
    #[error("{0}. Only this proxy has obeyed, and only until Redis is back, so give the order again then")]
    Unheard(#[from] Unheard),
}

impl Steer {
    pub(super) fn carry_out(&self, list: &TargetList, gates: &Gates) -> Result<String, Refusal> {
        let (label, taken_out) = (printable(&self.target).into_owned(), gates.taken_out());
        let known: Vec<_> = gates.statuses(Instant::now()).into_iter().map(|(name, _)| name).collect();
        let named = self.named(list);
        let mut selectors: Vec<_> = named.iter().flat_map(|index| selectors_of(list, *index, &known)).collect();
        if named.is_empty() {
            let mut names = known.iter().chain(&taken_out).chain(list.targets.iter().map(|target| &target.origin));
            if !names.any(|name| selects(&self.target, name)) {
                let ids: Vec<_> = list.targets.iter().map(|target| target.id.as_str()).collect();
                return Err(Refusal::Unknown(label, ids.join(", ")));
            }
            selectors.push(self.target.clone());
        }
        let is_out = |selector: &String| taken_out.iter().any(|out| selects(out, selector));
        match self.order {
            Order::TakeOut if selectors.is_empty() => return Err(Refusal::Indistinct(label)),
            Order::TryNow if !selectors.is_empty() && selectors.iter().all(is_out) => {
                return Err(Refusal::OutOfService(label));
            }
            // Every order that keeps any of it out, whether that was given for less of it or for more.
            Order::PutBack => {
                let overlaps = |out: &&String| selectors.iter().any(|it| selects(out, it) || selects(it, out));
                let is_its_own = |out: &&String| list.owners(out).any(|owner| named.contains(&owner));
                selectors = taken_out.iter().filter(|out| overlaps(out) || is_its_own(out)).cloned().collect();
                if selectors.is_empty() {
                    return Ok(format!("`{label}` was not out of service."));
                }
            }
            _ => {}
        }
        // Each is given even if the fleet has not heard the one before, so that this process obeys whole.
        let results: Vec<_> = selectors.iter().map(|selector| gates.steer(self.order, selector)).collect();
        results.into_iter().collect::<Result<(), _>>()?;
        Ok(confirmation(self.order, &self.target))
    }

    /// The indexes of the targets that it names. Several routes may have a target of one name.
    fn named(&self, list: &TargetList) -> Vec<usize> {
        let is_named = |index: &usize| {
            let target = &list.targets[*index];
            [&target.id, &target.name].contains(&&self.target)
        };
        (0..list.targets.len()).filter(is_named).collect()
    }
}

/// The target's own selector, and one for each of its gates that this leaves out.
fn selectors_of(list: &TargetList, index: usize, gates: &[String]) -> Vec<String> {
    let whole = list.selector(index);
    let is_left = |gate: &&String| !whole.as_ref().is_some_and(|whole| selects(whole, gate));
    let rest = gates.iter().filter(is_left).filter(|gate| list.owners(gate).any(|owner| owner == index));
    // With no key in it a selector covers tomorrow's callers too, but it would cover a neighbour that has its own.
    let widen = |gate: &String| match gate.rsplit_once('#') {
        Some((model, _)) if !list.has_own_keys_at(&list.targets[index].origin) => model.to_owned(),
        _ => gate.clone(),
    };
    let mut selectors: Vec<_> = rest.map(widen).chain(whole.clone()).collect();
    selectors.dedup();
    selectors
}

/// What the operator is told once an order has been carried out.
pub(crate) fn confirmation(order: Order, target: &str) -> String {
    let effect = match order {
        Order::TakeOut => "is out of service. Calls go to a fallback, or wait until it is put back.",
        Order::PutBack => "is back in service.",
        _ => "will be tried by the first call that is waiting, or else by the next.",
    };
    format!("`{}` {effect}", printable(target))
}
