//! What a call looks like in a trace: one span for the call, and a child for each attempt.
//!
//! Names and attributes follow OpenTelemetry's GenAI and HTTP conventions, and are chosen here for every front. They
//! are plain data, so a front hands them to whichever tracer it has. They come from a [`Report`](crate::Report) and a
//! [`Subject`], neither of which can hold a prompt, an answer or a key. No URL is given, since a path may hold a key.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! use undaunted::spans::{Destination, Operation, Subject};
//!
//! let executor = undaunted::Executor::new("summarise", undaunted::Policy::model());
//! let subject = Subject::of(Operation::Chat).with_model("small");
//! let destination = Destination::at("https://api.openai.com");
//! let call = executor.call().on_report(|report| {
//!     assert_eq!(subject.call_span(report, &destination).name, "chat small");
//! });
//! call.run(|_| async { Ok::<_, std::io::Error>(()) }).await.unwrap();
//! # }
//! ```

mod description;
mod destination;
mod span;
mod subject;

pub use description::{Description, Spans};
pub use destination::Destination;
pub use span::{Span, Value};
pub use subject::{Operation, Subject};
