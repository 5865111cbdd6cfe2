//! The server's own requests (sampling, elicitation, roots) that the client has yet to answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::mcp::MAX_IN_FLIGHT;
use crate::mcp::link::Link;
use crate::mcp::pulse::Pause;
use crate::mcp::wire::{Id, Message};
use crate::sync::lock;

/// By the id that the client knows them by.
#[derive(Default)]
pub(crate) struct Questions(Mutex<HashMap<Id, Question>>);

pub(crate) struct Question {
    pub(crate) link: Arc<Link>,
    /// The server's id for it.
    pub(crate) id: Id,
    _pauses: Vec<Pause>,
}

impl Questions {
    /// Returns the request as the client should see it.
    pub(crate) fn open(&self, link: &Arc<Link>, request: Message, pauses: Vec<Pause>) -> Option<Message> {
        let id = request.id()?;
        let mut open = lock(&self.0);
        if open.len() >= MAX_IN_FLIGHT {
            link.refuse(&id, &format!("the client has {MAX_IN_FLIGHT} requests to answer already"));
            return None;
        }
        let known_as = known_as(link, &id);
        open.insert(known_as.clone(), Question { link: link.clone(), id, _pauses: pauses });
        Some(request.with_id(&known_as))
    }

    pub(crate) fn close(&self, known_as: &Id) -> Option<Question> {
        lock(&self.0).remove(known_as)
    }

    /// Forgets a question that its server has cancelled, and returns the client's id for it.
    pub(crate) fn withdraw(&self, link: &Link, id: &Id) -> Option<Id> {
        Some(known_as(link, id)).filter(|known_as| self.close(known_as).is_some())
    }

    /// Forgets the questions of a server that is gone, and returns the client's ids for them.
    pub(crate) fn withdraw_all(&self, link: &Link) -> Vec<Id> {
        lock(&self.0).extract_if(|_, question| question.link.life() == link.life()).map(|(id, _)| id).collect()
    }
}

/// A restarted server counts from the start again, but to the client it is one session, where no id may recur.
fn known_as(link: &Link, id: &Id) -> Id {
    match link.life() {
        0 => id.clone(),
        life => Id::new(&json!(format!("undaunted-{life}-{id}")).to_string()),
    }
}
