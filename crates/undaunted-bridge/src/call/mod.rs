//! One call, safe or a write.

mod attempts;
mod state;

pub use attempts::ANY_REPEAT;
pub use state::{Call, CallOptions};
