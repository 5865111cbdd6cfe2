//! A client's request, kept whole so that it can be sent again, and what it asks for.

mod endpoint;
mod inbound;
mod intake;
pub(super) mod json;
mod meaning;
mod payload;

pub(super) use endpoint::{Api, generation_at};
pub(super) use inbound::{IDEMPOTENCY_KEY, Inbound, LABEL};
pub(super) use intake::{discard, gather};
pub(super) use meaning::{Meaning, Repetition, dialect_of};
pub(super) use payload::Payload;
