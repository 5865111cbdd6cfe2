//! What one frame holds: a message, or in revision 2025-03-26 a batch of them.

use serde_json::value::RawValue;

use super::message::{Message, Unreadable};

pub(crate) enum Packet {
    One(Message),
    /// With `None` for each item that is no message.
    Batch(Vec<Option<Message>>),
}

impl Packet {
    pub(crate) fn parse(text: String) -> Result<Self, Unreadable> {
        Message::parse(text).map(Self::One).or_else(|Unreadable(text)| {
            let items: Vec<&RawValue> = serde_json::from_str(&text).unwrap_or_default();
            let batch: Vec<_> = items.iter().map(|item| Message::parse(item.get().into()).ok()).collect();
            if batch.iter().all(Option::is_none) { Err(Unreadable(text)) } else { Ok(Self::Batch(batch)) }
        })
    }

    pub(crate) fn into_messages(self) -> Vec<Message> {
        match self {
            Self::One(message) => vec![message],
            Self::Batch(items) => items.into_iter().flatten().collect(),
        }
    }
}
