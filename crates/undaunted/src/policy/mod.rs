//! How hard to try: a preset, with any [`Settings`] laid over it.
//!
//! ```
//! use std::time::Duration;
//! use undaunted::policy::{Jitter, Policy, Settings};
//!
//! let settings = Settings::new().max_retries(3).initial_delay(Duration::from_millis(200)).jitter(Jitter::None);
//! let policy = Policy::tool().with(&settings)?;
//! assert_eq!(policy.schedule().map(|wait| wait.as_millis()).collect::<Vec<_>>(), [200, 400, 800]);
//! # Ok::<(), undaunted::policy::PolicyError>(())
//! ```

mod backoff;
mod env;
mod layers;
mod presets;
mod settings;
mod span;
mod validate;

pub use backoff::{Backoff, Jitter};
pub use layers::Policy;
pub(crate) use presets::Values;
pub use settings::{KindSettings, Settings, WhenOpen};
pub use span::{HedgeAfter, Limit, Span, SpanError};
pub use validate::PolicyError;
