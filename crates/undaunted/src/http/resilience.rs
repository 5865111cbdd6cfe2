//! The settings of the layer and the middleware, and the plan that they make for each request.

use http::Method;

use super::recover::Reading;
use crate::dialect::{Api, Rules};
use crate::gate::Gates;
use crate::policy::Policy;
use crate::recovery::{Effect, Plan, Target};

/// Whether a request may be sent twice. Put it in a request's extensions, or set it for all POST
/// and PATCH requests with [`Resilience::posts_are`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repeat {
    /// Repeating it is harmless, as with a search or a model call.
    Safe,
    /// It is never sent again if it may have arrived.
    Write,
    /// A write whose receiver drops repeats, by a key that the request carries.
    Deduplicated,
}

/// A tower `Layer` and a reqwest `Middleware`. A clone shares its gates.
#[derive(Debug, Clone)]
pub struct Resilience {
    pub(super) policy: Policy,
    pub(super) gates: Gates,
    pub(super) rules: Rules,
    pub(super) posts: Repeat,
    #[cfg(feature = "reqwest")]
    pub(super) may_redirect: bool,
}

impl Resilience {
    /// Recovers requests under `policy`.
    pub fn new(policy: Policy) -> Self {
        for setting in policy.stream_settings() {
            tracing::warn!("`{setting}` has no effect, because a response is handed over before its stream is read");
        }
        Self {
            policy,
            gates: Gates::new(),
            rules: Rules::default(),
            posts: Repeat::Write,
            #[cfg(feature = "reqwest")]
            may_redirect: true,
        }
    }

    /// Declares what POST, PATCH and unknown methods are, where a request does not say.
    #[must_use]
    pub fn posts_are(self, posts: Repeat) -> Self {
        Self { posts, ..self }
    }

    /// Takes its gates, which are named by origin, from a set that others use too.
    #[must_use]
    pub fn with_gates(self, gates: Gates) -> Self {
        Self { gates, ..self }
    }

    /// Teaches it errors that it does not know, or reads wrongly.
    #[must_use]
    pub fn with_rules(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    pub(super) fn reading(&self, plan: &Plan, method: &Method, path: &str) -> Reading {
        let asks_a_model = *method == Method::POST && plan.effect() == Effect::Safe;
        // This client may be calling any API, and ordinary ones have `/messages` and `/responses` too.
        let is_unmistakable = |api: &Api| match api {
            Api::Chat | Api::Gemini => true,
            Api::Responses | Api::Messages => path.rsplit('/').nth(1) == Some("v1"),
            Api::Completions => false,
        };
        let api = Api::at_path(path).filter(|api| asks_a_model && is_unmistakable(api));
        Reading { rules: self.rules.clone(), api }
    }

    pub(super) fn plan(&self, policy: Policy, method: &Method, origin: &str, declared: Option<Repeat>) -> Plan {
        // No path in the name: paths and queries can hold keys, and names are logged.
        let target = Target::ungated(origin).with_gate(self.gates.get(origin));
        let plan = Plan::over(method.as_str(), policy, [target]);
        match declared.unwrap_or(if method.is_idempotent() { Repeat::Safe } else { self.posts }) {
            Repeat::Safe if matches!(*method, Method::PUT | Method::DELETE) => plan.stateful(),
            Repeat::Safe => plan,
            Repeat::Write => plan.with_effect(Effect::SingleRequestWrite),
            Repeat::Deduplicated => plan.with_effect(Effect::SingleRequestWrite).deduplicated(),
        }
    }
}

impl Default for Resilience {
    fn default() -> Self {
        Self::new(Policy::tool())
    }
}
