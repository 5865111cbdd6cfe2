//! What is held back of a streamed answer, when it is committed, and whether it ended whole.
//!
//! What a caller has been shown cannot be taken back, so a stream can be retried only while all of it is held. A
//! [`Holder`] decides, event by event, and an [`SseHolder`] does the same for the bytes of server-sent events. Neither
//! does any I/O or reads a clock: each gives the [`Signal`](crate::recovery::Signal)s that the state machine needs.
//!
//! ```
//! use undaunted::stream::{Ending, HoldBack, SseHolder};
//!
//! let mut holder = SseHolder::new(HoldBack::ToolCalls);
//! holder.feed(b"data: {\"choices\": [{\"delta\": {\"role\": \"assistant\"}}]}\n\n")?;
//! assert_eq!(holder.take_released(), None);
//! assert!(matches!(holder.end(None), Ending::Broken(_)));
//! # Ok::<(), undaunted::Failure>(())
//! ```

mod holder;
mod sse;

pub use holder::{Ending, HoldBack, Holder};
pub use sse::SseHolder;

pub use crate::dialect::sse::{Fields, frames};
