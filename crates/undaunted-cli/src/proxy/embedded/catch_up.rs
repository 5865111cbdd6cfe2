//! A host whose event loop is blocked reads nothing, which must not be taken for its target's silence.
//!
//! So a call that is woken by anything but its host, as by a timer, first lets the host say what has arrived.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::mailbox::Mailbox;

/// A host that answers sooner than this was not blocked.
const PROMPT: Duration = Duration::from_millis(50);
/// How long a host has to read its sockets after it has answered, promptly or not.
const GRACE: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(100)];
/// A host that is always slow must still have its timeouts.
const MOST_ROUNDS: usize = 3;

/// Ends when the host has news of an attempt, or has had the chance to give some.
pub(super) async fn catch_up(mailbox: Arc<Mailbox>) {
    let rounds = async {
        for _ in 0..MOST_ROUNDS {
            let asked = Instant::now();
            mailbox.ask();
            mailbox.until(|state| !state.is_asked).await;
            let was_blocked = asked.elapsed() > PROMPT;
            sleep(GRACE[usize::from(was_blocked)]).await;
            if !was_blocked {
                break;
            }
        }
    };
    tokio::select! {
        biased;
        () = mailbox.until(|state| state.is_caught_up()) => {}
        () = rounds => {}
    }
}
