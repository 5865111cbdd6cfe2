//! Plans, kept as recipes so that a forked child can make its own gates.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use undaunted::dialect::Rules;
use undaunted::policy::HedgeAfter;
use undaunted::store::Store;
use undaunted::{Effect, Prices};

use crate::error::InvalidInput;
use crate::fork::PerFork;
use crate::gates::Gate;
use crate::policy::Policy;

/// Somewhere to send a call.
pub struct Target {
    /// For reports and logs.
    pub name: String,
    /// With none, its callers share nothing.
    pub gate: Option<Gate>,
    /// For the cost in reports.
    pub prices: Option<Prices>,
}

/// What an operation is. Only `name` is required; the flags are those of [`undaunted::Plan`].
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanOptions {
    name: String,
    #[serde(default)]
    effect: EffectName,
    #[serde(default)]
    deduplicated: bool,
    #[serde(default)]
    streaming: bool,
    #[serde(default)]
    stateful: bool,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum EffectName {
    #[default]
    Safe,
    Write,
    SingleRequest,
}

/// An operation: what stays the same from one of its calls to the next.
pub struct Plan {
    pub(crate) rules: Rules,
    ungated: undaunted::Plan,
    gates: Vec<Option<Gate>>,
    fleet: Option<Store>,
    gated: PerFork<Arc<undaunted::Plan>>,
    may_hedge: bool,
    has_time_limit: bool,
}

impl Plan {
    /// A plan over `targets`, in order of preference. Their gates are shared through `fleet`, if there is one.
    pub fn new(
        options: PlanOptions,
        policy: &Policy,
        targets: Vec<Target>,
        fleet: Option<Store>,
    ) -> Result<Self, InvalidInput> {
        let PlanOptions { name, effect, deduplicated, streaming, stateful } = options;
        if targets.is_empty() {
            return Err(InvalidInput::new(format_args!("`{name}` needs at least one target")));
        }
        let limits = &policy.engine;
        let may_hedge = effect == EffectName::Safe && !stateful && limits.hedge_after() != HedgeAfter::Never;
        let stream_limit = limits.stream_timeout().or(limits.first_token_timeout()).or(limits.idle_timeout());
        let has_time_limit = limits.deadline().or(if streaming { stream_limit } else { limits.timeout() }).is_some();

        let ungated = |Target { name, gate, prices }| (undaunted::Target::ungated(name).with_prices(prices), gate);
        let (targets, gates): (Vec<_>, _) = targets.into_iter().map(ungated).unzip();
        let mut plan = undaunted::Plan::over(name, limits.clone(), targets).with_effect(match effect {
            EffectName::Safe => Effect::Safe,
            EffectName::Write => Effect::Write,
            EffectName::SingleRequest => Effect::SingleRequestWrite,
        });
        if deduplicated {
            plan = plan.deduplicated();
        }
        if streaming {
            plan = plan.streaming();
        }
        if stateful {
            plan = plan.stateful();
        }
        let (rules, gated) = (policy.rules.clone(), PerFork::new());
        Ok(Self { rules, ungated: plan, gates, fleet, gated, may_hedge, has_time_limit })
    }

    /// Replaces the policy's backoff with a function from the retry's number, from 0, to seconds.
    #[must_use]
    pub fn with_delay(self, delay: impl Fn(u32) -> f64 + Send + Sync + 'static) -> Self {
        let duration = move |retry| Duration::try_from_secs_f64(delay(retry).max(0.0)).unwrap_or(Duration::MAX);
        Self { ungated: self.ungated.with_delay(move |_, retry| duration(retry)), gated: PerFork::new(), ..self }
    }

    /// Whether a call may have two attempts running.
    pub fn may_hedge(&self) -> bool {
        self.may_hedge
    }

    /// Whether anything can be asked of a binding while an attempt runs. If not, it need not poll meanwhile.
    pub fn has_timers(&self) -> bool {
        self.may_hedge || self.has_time_limit
    }

    pub(crate) fn get(&self) -> Arc<undaunted::Plan> {
        self.gated.get(|| {
            let targets = self.ungated.targets().iter().zip(&self.gates).map(|(target, gate)| match gate {
                Some(gate) => target.clone().with_gate(gate.get(target.name(), self.fleet.as_ref())),
                None => target.clone(),
            });
            Arc::new(self.ungated.clone().with_targets(targets))
        })
    }
}
