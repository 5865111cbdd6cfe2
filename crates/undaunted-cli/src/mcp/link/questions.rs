//! The server's own requests to the client: sampling, elicitation and roots.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::state::{Link, Question, Roots};
use crate::mcp::wire::{Id, MAX_IN_FLIGHT, Message, code};
use crate::sync::lock;

/// How long a restarted server may take to ask for the roots. One that asks only during a call never does.
const TO_ASK_FOR_ROOTS: Duration = Duration::from_secs(2);
/// How long the client may take to give them, and the server to read them.
const TO_GET_ROOTS: Duration = Duration::from_secs(5);
/// The protocol has no word for "the roots are in force", and a server may check each on disk first.
const TO_APPLY_ROOTS: Duration = Duration::from_millis(250);

impl Link {
    /// Returns the request as the client should see it.
    pub(super) fn open_question(self: &Arc<Self>, request: Message) -> Option<Message> {
        let id = request.id()?;
        let mut state = lock(&self.state);
        if self.is_retired() {
            self.refuse(&id, "the session has ended");
            return None;
        }
        if state.questions.len() >= MAX_IN_FLIGHT {
            self.refuse(&id, &format!("the client has {MAX_IN_FLIGHT} requests to answer already"));
            return None;
        }
        // A request does not say which call it serves, so it stops the clock of each that is in flight.
        let paused = state.pending.values().filter(|_| request.method() != "ping");
        let pauses = paused.map(|pending| pending.progress.pause()).collect();
        if request.method() == "roots/list" {
            self.roots.send_replace(Roots::Asked(id.clone()));
        }
        let known_as = self.known_as(&id);
        state.questions.insert(known_as.clone(), Question { id, _pauses: pauses });
        Some(request.with_id(&known_as))
    }

    /// Forgets a question that the client has answered, and returns the server's id for it.
    pub(crate) fn close_question(&self, known_as: &Id) -> Option<Id> {
        lock(&self.state).questions.remove(known_as).map(|question| question.id)
    }

    pub(crate) async fn answer_question(self: &Arc<Self>, id: &Id, answer: Message) {
        self.tell(answer.with_id(id)).await;
        if matches!(&*self.roots.borrow(), Roots::Asked(asked) if asked == id) {
            self.roots.send_replace(Roots::Answered);
        }
    }

    /// Answers one of the server's requests with an error.
    pub(crate) fn refuse(self: &Arc<Self>, id: &Id, why: &str) {
        let (link, refusal) = (self.clone(), Message::error(code::PAST_LIMIT, why).with_id(id));
        tokio::spawn(async move { link.tell(refusal).await });
    }

    /// Forgets a question that the server has cancelled, and returns the client's id for it.
    pub(super) fn withdraw_question(&self, id: &Id) -> Option<Id> {
        Some(self.known_as(id)).filter(|known_as| self.close_question(known_as).is_some())
    }

    /// Forgets the questions of a server that is gone, and returns the client's ids for them.
    pub(crate) fn withdraw_questions(&self) -> Vec<Id> {
        lock(&self.state).questions.drain().map(|(known_as, _)| known_as).collect()
    }

    pub(crate) fn has_asked_for_roots(&self) -> bool {
        *self.roots.borrow() != Roots::NotAsked
    }

    /// Gives a restarted server the time to get the client's roots back, without which it may deny every call.
    pub(crate) async fn wait_for_roots(self: &Arc<Self>) {
        let mut roots = self.roots.subscribe();
        if timeout(TO_ASK_FOR_ROOTS, roots.wait_for(|roots| *roots != Roots::NotAsked)).await.is_err() {
            return;
        }
        let reading = async {
            let _ = roots.wait_for(|roots| *roots == Roots::Answered).await;
            // Any answer to this shows that the server has read what came before it.
            let _ = self.ask(Message::request("ping", json!({}))).await;
            sleep(TO_APPLY_ROOTS).await;
        };
        let _ = timeout(TO_GET_ROOTS, reading).await;
    }

    /// A restarted server counts from the start again, but to the client it is one session, where no id may recur.
    fn known_as(&self, id: &Id) -> Id {
        match self.instance {
            0 => id.clone(),
            instance => Id::new(&json!(format!("undaunted-{instance}-{id}")).to_string()),
        }
    }
}
