//! A route, ready to serve, and the plan that it makes for each request.

use std::sync::Arc;
use std::time::Instant;

use http::response::Parts;
use undaunted::gate::Gates;
use undaunted::recovery::Recovery;
use undaunted::{Effect, Plan, Target};

use super::keys::{Fingerprint, KEY_HEADERS};
use super::metrics::{Metrics, RouteMetrics};
use super::request::{IDEMPOTENCY_KEY, Inbound};
use super::upstream::Upstream;
use super::{headers, locations};
use crate::config;

pub(super) struct Route {
    pub(super) config: config::Route,
    pub(super) upstreams: Vec<Upstream>,
    pub(super) metrics: RouteMetrics,
    name: Arc<str>,
    /// Each upstream as the engine knows it, but for its gate, which depends on the request.
    targets: Vec<Target>,
}

impl Route {
    pub(super) fn new(config: config::Route, metrics: &Metrics) -> miette::Result<Self> {
        let upstreams = (0..config.targets.len()).map(|index| Upstream::new(&config, index));
        Ok(Self {
            upstreams: upstreams.collect::<miette::Result<_>>()?,
            metrics: metrics.for_route(&config),
            name: config.name.as_str().into(),
            targets: config.targets.iter().map(|it| Target::ungated(it.name.as_str()).with_prices(it.prices)).collect(),
            config,
        })
    }

    /// The state machine for one request.
    pub(super) fn begin(&self, inbound: &Inbound, gates: &Gates) -> Recovery {
        let now = Instant::now();
        let mut recovery = Recovery::new(Arc::new(self.plan(inbound, gates)), now);
        // A client that times out retries by itself, so it must have its answer first. A stream has keep-alives.
        if let Some(patience) = inbound.patience().filter(|_| !inbound.meaning.is_stream) {
            recovery.set_deadline(recovery.deadline().into_iter().chain([now + patience]).min());
        }
        recovery
    }

    fn plan(&self, inbound: &Inbound, gates: &Gates) -> Plan {
        let meaning = &inbound.meaning;
        let usable = if meaning.is_portable { self.targets.len() } else { 1 };
        let key = Fingerprint::of(&inbound.headers, inbound.query.as_deref(), |name| KEY_HEADERS.contains(name));
        let targets = self.targets.iter().zip(&self.upstreams).take(usable).map(|(target, upstream)| {
            let target = target.clone().with_gate(gates.get(&upstream.gate_name(inbound, &key)));
            // A target's prices are those of its own model, which embeddings and the like do not use.
            let is_other_model =
                upstream.config.model.is_some() && upstream.config.model.as_deref() != upstream.model(inbound);
            if is_other_model { target.with_prices(None) } else { target }
        });
        let mut plan = Plan::over(self.name.clone(), self.config.policy.clone(), targets);
        if meaning.is_write {
            plan = plan.with_effect(Effect::SingleRequestWrite);
        }
        if meaning.is_write && self.config.deduplicates && inbound.headers.contains_key(IDEMPOTENCY_KEY) {
            plan = plan.deduplicated();
        }
        if meaning.is_stream { plan.streaming() } else { plan }
    }

    /// Makes the head of a response from the target at `index` fit to be sent on.
    pub(super) fn adapt(&self, head: &mut Parts, index: usize, inbound: &Inbound) {
        headers::remove_hop_by_hop(&mut head.headers);
        let name = inbound.is_prefixed.then_some(&*self.name);
        if head.status.is_redirection() {
            locations::redirect(&mut head.headers, inbound, &self.upstreams[index], &self.upstreams[0], name);
        }
        locations::tag_upload(&mut head.headers, name);
    }
}
