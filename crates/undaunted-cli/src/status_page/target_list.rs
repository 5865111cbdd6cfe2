//! The configuration's targets, and which gates are whose.
//!
//! An operator thinks of a target, but there is a gate for each origin, model and key.

use undaunted::gate::{model_gate_name, selects};

use crate::config;

#[derive(Default)]
pub(super) struct TargetList {
    pub(super) targets: Vec<Target>,
}

pub(super) struct Target {
    /// `ROUTE/NAME`.
    pub(super) id: String,
    pub(super) route: String,
    pub(super) name: String,
    pub(super) is_fallback: bool,
    pub(super) origin: String,
    pub(super) model: Option<String>,
    /// How its gates' names end, if it has a key of its own.
    account: Option<String>,
}

impl TargetList {
    pub(super) fn new(routes: &[config::Route]) -> Self {
        let of_route = |route: &config::Route| -> Vec<_> {
            route.targets.iter().enumerate().map(|(index, target)| Target::new(route, target, index)).collect()
        };
        Self { targets: routes.iter().flat_map(of_route).collect() }
    }

    pub(super) fn find(&self, route: &str, name: &str) -> Option<usize> {
        self.targets.iter().position(|target| target.route == route && target.name == name)
    }

    /// The indexes of the targets that a gate serves: those whose origin, key and model match its name most closely.
    pub(super) fn owners(&self, gate: &str) -> impl Iterator<Item = usize> {
        let best = self.targets.iter().filter_map(|target| target.fit(gate)).max();
        (0..self.targets.len()).filter(move |index| best.is_some() && self.targets[*index].fit(gate) == best)
    }

    pub(super) fn has_own_keys_at(&self, origin: &str) -> bool {
        self.targets.iter().any(|target| target.origin == origin && target.account.is_some())
    }

    /// What selects all of a target's gates, those yet to be made included, and none of another's.
    ///
    /// There is none for a target that takes its callers' models, at an origin where another has a model of its own.
    pub(super) fn selector(&self, index: usize) -> Option<String> {
        let target = &self.targets[index];
        let is_alike = |other: &&Target| (&other.model, &other.account) == (&target.model, &target.account);
        let mut neighbours = self.targets.iter().filter(|other| other.origin == target.origin && !is_alike(other));
        match (&target.model, &target.account) {
            _ if neighbours.clone().next().is_none() => Some(target.origin.clone()),
            (Some(model), Some(account)) => Some(format!("{} {model}{account}", target.origin)),
            (Some(model), None) if neighbours.all(|other| other.model != target.model) => {
                Some(format!("{} {model}", target.origin))
            }
            _ => None,
        }
    }
}

impl Target {
    fn new(route: &config::Route, target: &config::Target, index: usize) -> Self {
        let origin = target.url.origin().ascii_serialization();
        let gate = target.api_key.as_ref().map(|key| model_gate_name(&origin, "", [key.expose()]));
        Self {
            id: format!("{}/{}", route.name, target.name),
            route: route.name.clone(),
            name: target.name.clone(),
            is_fallback: index > 0,
            account: gate.and_then(|name| Some(name[name.rfind('#')?..].to_owned())),
            model: target.model.clone(),
            origin,
        }
    }

    /// How well it fits a gate's name, if it does at all.
    fn fit(&self, gate: &str) -> Option<(bool, u8)> {
        let rest = gate.strip_prefix(&self.origin)?.strip_prefix(' ')?;
        let model = match &self.model {
            Some(model) if selects(model, rest) => 2,
            None => 1,
            // Embeddings and the like keep their caller's model.
            Some(_) => 0,
        };
        self.account.as_ref().is_none_or(|account| rest.ends_with(account)).then_some((self.account.is_some(), model))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORIGIN: &str = "https://api.example";

    fn list(targets: &[(Option<&str>, Option<&str>)]) -> TargetList {
        let target = |(model, account): &(Option<&str>, Option<&str>)| Target {
            id: String::new(),
            route: String::new(),
            name: String::new(),
            is_fallback: false,
            origin: ORIGIN.to_owned(),
            model: model.map(Into::into),
            account: account.map(Into::into),
        };
        TargetList { targets: targets.iter().map(target).collect() }
    }

    #[test]
    fn a_gate_belongs_to_the_target_that_names_its_model_or_its_key() {
        let list = list(&[(None, None), (Some("small"), None), (None, Some("#bb"))]);
        let owners = |rest: &str| list.owners(&format!("{ORIGIN}{rest}")).collect::<Vec<_>>();
        assert_eq!([owners(" large#aa"), owners(" small#aa"), owners(" smaller#aa")], [[0], [1], [0]]);
        assert_eq!(owners(" small#bb"), [2]);
        assert!(owners(".org small#aa").is_empty());
    }

    #[test]
    fn a_selector_never_covers_a_neighbour() {
        assert_eq!(list(&[(None, None), (None, None)]).selector(0).as_deref(), Some(ORIGIN));
        let list = list(&[(None, None), (Some("small"), None), (Some("large"), Some("#bb"))]);
        let expected = [None, Some(format!("{ORIGIN} small")), Some(format!("{ORIGIN} large#bb"))];
        assert_eq!([0, 1, 2].map(|index| list.selector(index)), expected);
    }
}
