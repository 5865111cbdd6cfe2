//! A route, ready to serve, and the plan that it makes for each request.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use http::response::Parts;
use miette::IntoDiagnostic;
use undaunted::gate::Gates;
use undaunted::{Effect, Plan, Policy, Settings, Target};

use super::metrics::{Metrics, RouteMetrics};
use super::request::{IDEMPOTENCY_KEY, Inbound, Meaning, Repetition};
use super::sdk::Retries;
use super::upstream::Upstream;
use super::{headers, locations};
use crate::config::{self, Cut, Dialect};
use crate::sync::lock;

pub(super) struct Route {
    pub(super) config: config::Route,
    pub(super) upstreams: Vec<Upstream>,
    pub(super) metrics: RouteMetrics,
    /// Some of its requests or answers may be translated, or continued.
    pub(super) rewrites: bool,
    /// For each fallback, the route for a request about something that only it holds.
    alone: Vec<Arc<Self>>,
    name: Arc<str>,
    /// Each upstream as the engine knows it, but for its gate, which depends on the request.
    targets: Vec<Target>,
    /// The policy for a request whose retries are left to its client.
    once: Policy,
}

impl Route {
    pub(super) fn new(config: config::Route, metrics: &Metrics) -> miette::Result<Self> {
        let (count, has_responses) = (config.targets.len(), config.dialect != Dialect::Http);
        let alone = (1..count)
            .filter(|_| has_responses)
            .map(|index| Self::over(&config, index..index + 1, metrics).map(Arc::new));
        Ok(Self { alone: alone.collect::<miette::Result<_>>()?, ..Self::over(&config, 0..count, metrics)? })
    }

    /// The route with only some of its targets, which get the keys that they would in the whole.
    fn over(whole: &config::Route, targets: Range<usize>, metrics: &Metrics) -> miette::Result<Self> {
        let config = config::Route { targets: whole.targets[targets.clone()].to_vec(), ..whole.clone() };
        let has_own_format = whole.targets.iter().any(|target| target.dialect.is_some() || target.api.is_some());
        Ok(Self {
            upstreams: targets.map(|index| Upstream::new(whole, index)).collect::<miette::Result<_>>()?,
            metrics: metrics.for_route(&config),
            rewrites: has_own_format || config.on_cut == Cut::Continue,
            alone: Vec::new(),
            name: config.name.as_str().into(),
            targets: config.targets.iter().map(|it| Target::ungated(it.name.as_str()).with_prices(it.prices)).collect(),
            once: config.policy.with(&Settings::new().max_retries(0)).into_diagnostic()?,
            config,
        })
    }

    /// The route with only the fallback of this name.
    pub(super) fn only(&self, fallback: &str) -> Option<&Arc<Self>> {
        self.alone.iter().find(|alone| alone.config.targets[0].name == fallback)
    }

    /// [`LastPlan`] has to know everything about the request that this depends on.
    fn plan(&self, inbound: &Inbound, meaning: &Meaning, gates: &Gates) -> Plan {
        // A translation judges for itself what it can carry, and gives its reason.
        let is_translated = |api| self.config.targets[1..].iter().any(|target| target.api_for(api) != api);
        let usable = if meaning.is_portable || meaning.api.is_some_and(is_translated) { self.targets.len() } else { 1 };
        let targets = self.targets.iter().zip(&self.upstreams).take(usable).map(|(target, upstream)| {
            let target = target.clone().with_gate(gates.get(&upstream.gate_name(inbound, meaning)));
            // A target's prices are those of its own model, which embeddings and the like do not use.
            let is_other_model =
                upstream.config.model.is_some() && upstream.config.model.as_deref() != upstream.model(meaning);
            if is_other_model { target.with_prices(None) } else { target }
        });
        let policy = match (meaning.repetition, inbound.caller.retries) {
            (Repetition::LeftToClient, Retries::Lent(retries)) => self.as_client_would(retries),
            (Repetition::LeftToClient, _) => self.once.clone(),
            _ => self.config.policy.clone(),
        };
        let plan = Plan::over(self.name.clone(), policy, targets);
        let plan = match meaning.repetition {
            Repetition::Safe => plan,
            Repetition::Stateful => plan.stateful(),
            Repetition::LeftToClient if inbound.caller.is_patient() => plan.stateful(),
            _ if self.is_deduplicated(inbound) => plan.with_effect(Effect::SingleRequestWrite).deduplicated(),
            _ => plan.with_effect(Effect::SingleRequestWrite),
        };
        if meaning.is_stream { plan.streaming() } else { plan }
    }

    /// The policy for a request that only its client would have retried, and whose own retries are off.
    fn as_client_would(&self, retries: u32) -> Policy {
        let settings = Settings::new().max_retries(retries.min(self.config.policy.max_retries()));
        self.config.policy.with(&settings).unwrap_or_else(|_| self.once.clone())
    }

    fn is_deduplicated(&self, inbound: &Inbound) -> bool {
        self.config.deduplicates && inbound.headers.contains_key(IDEMPOTENCY_KEY)
    }

    /// Makes the head of a response from the target at `index` fit to be sent on.
    pub(super) fn adapt(&self, head: &mut Parts, index: usize, inbound: &Inbound) {
        headers::remove_hop_by_hop(&mut head.headers);
        let name = inbound.is_prefixed.then_some(&*self.name);
        // A client in this process follows redirects from its own target as it would without us.
        if head.status.is_redirection() && !(inbound.host.is_some() && self.upstreams[index].is_home) {
            locations::redirect(&mut head.headers, inbound, &self.upstreams[index], &self.upstreams[0], name);
        }
        locations::tag_upload(&mut head.headers, name);
    }
}

/// The plan of a connection's last request, and what it was made from. The next request nearly always has the same
/// model and key, and is then spared the hashing of that key and the look-up of its gates.
#[derive(Default)]
pub(super) struct LastPlan(Mutex<Option<(Vec<u8>, Arc<Plan>)>>);

impl LastPlan {
    pub(super) fn get(&self, route: &Route, inbound: &Inbound, meaning: &Meaning, gates: &Gates) -> Arc<Plan> {
        let flags = [meaning.is_portable, meaning.is_stream, route.is_deduplicated(inbound)];
        let mut made_from = Vec::with_capacity(256);
        made_from.extend(flags.map(u8::from).into_iter().chain([meaning.repetition as u8]));
        made_from.extend(
            [meaning.api.map(|api| api as u8), meaning.cloud.map(|cloud| cloud as u8)].map(|it| it.unwrap_or(u8::MAX)),
        );
        // A reload makes new routes under the same names. The plan keeps the old name, and so its address, in use.
        made_from.extend(route.name.as_ptr().addr().to_ne_bytes());
        for text in [meaning.model.as_deref().unwrap_or_default().as_bytes()].into_iter().chain(inbound.keys()) {
            made_from.extend(text.len().to_ne_bytes());
            made_from.extend_from_slice(text);
        }
        match &mut *lock(&self.0) {
            Some((last, plan)) if *last == made_from => plan.clone(),
            last => last.insert((made_from, Arc::new(route.plan(inbound, meaning, gates)))).1.clone(),
        }
    }
}
