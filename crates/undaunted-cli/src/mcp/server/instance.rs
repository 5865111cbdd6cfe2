//! One instance of the server, as its supervisor holds it.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::mcp::child::Process;
use crate::mcp::fault::Fault;
use crate::mcp::http::Session;
use crate::mcp::link::Link;

pub(super) enum Instance {
    Process(Box<Process>),
    Session(Arc<Link>, Session),
}

impl Instance {
    pub(super) fn link(&self) -> &Arc<Link> {
        match self {
            Self::Process(process) => &process.link,
            Self::Session(link, _) => link,
        }
    }

    pub(super) async fn ended(&mut self) -> Fault {
        match self {
            Self::Process(process) => process.ended().await,
            Self::Session(link, _) => {
                link.retired().await;
                Fault::broken("the session has expired")
            }
        }
    }

    /// Returns the fault if the server left with an error.
    pub(super) async fn shut_down(self, hurry: &CancellationToken) -> Option<Fault> {
        let link = self.link().clone();
        link.retire();
        let fault = match self {
            Self::Process(mut process) => {
                let fault = process.ask_to_leave(hurry).await;
                process.stop().await;
                fault
            }
            Self::Session(_, session) => {
                session.close().await;
                None
            }
        };
        link.end(&Fault::broken("the wrapper was shut down"));
        fault
    }
}
