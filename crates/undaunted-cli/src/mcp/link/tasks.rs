//! Writes that the server answered with a task's handle, and may still be carrying out.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::mcp::wire::Message;

#[derive(Default)]
pub(super) struct Tasks(HashMap<String, Task>);

struct Task {
    heard_of: Instant,
    /// The server is not restarted until the task has ended or has been silent for this long.
    grace: Duration,
}

impl Task {
    fn may_finish(&self) -> bool {
        self.heard_of.elapsed() < self.grace
    }
}

impl Tasks {
    pub(super) fn any_may_finish(&self) -> bool {
        self.0.values().any(Task::may_finish)
    }

    /// Takes note of any message from the server.
    pub(super) fn hear(&mut self, message: &Message) {
        if self.0.is_empty() {
            return;
        }
        match read(message) {
            Some((id, true)) => drop(self.0.remove(&id)),
            Some((id, false)) => drop(self.0.entry(id).and_modify(|task| task.heard_of = Instant::now())),
            None => {}
        }
    }

    pub(super) fn watch(&mut self, answer: &Message, grace: Duration) {
        if let Some((id, false)) = read(answer) {
            self.0.retain(|_, task| task.may_finish());
            self.0.insert(id, Task { heard_of: Instant::now(), grace });
        }
    }
}

/// The task that a message tells of, and whether it has ended. Only revision 2025-11-25 nests a handle.
fn read(message: &Message) -> Option<(String, bool)> {
    let field = |name| message.get::<String>(&[name]).or_else(|| message.get(&["task", name]));
    Some((field("taskId")?, matches!(field("status")?.as_str(), "completed" | "failed" | "cancelled")))
}
