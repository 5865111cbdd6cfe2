//! What the client is told when the state machine has finished.

use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use undaunted::{Outcome, Report};

use super::{Call, Words};
use crate::proxy::failure;
use crate::proxy::outlet::{FOREVER, Interruption, from_now};
use crate::proxy::problem::Problem;
use crate::proxy::reply::{Broken, Reply};
use crate::proxy::stream::{error_document, error_event};

impl Call {
    pub(super) async fn end(&mut self, interruption: Option<Interruption>) {
        let report = self.report();
        let reply = match interruption {
            None => self.conclusion(&report),
            Some(Interruption::Shutdown) => {
                Some(Problem::busy("the proxy is shutting down").reply(self.route.config.dialect))
            }
            Some(_) => None,
        };
        match reply {
            Some(reply) if self.outlet.is_flowing() => Box::pin(self.end_body(&report, reply)).await,
            Some(reply) => self.outlet.reply(reply),
            None => {}
        }
    }

    /// What is left to send: the winner's reply, the leading target's own error, or failing that one of ours.
    fn conclusion(&mut self, report: &Report) -> Option<Reply> {
        let is_success = report.outcome == Outcome::Success;
        let target = failure::speaker(report);
        self.outlet.stamp.target = Some(self.route.upstreams[target].label.clone());
        let words = self.words.drain(..).find(|(speaker, _)| *speaker == target).map(|(_, words)| words);
        let dialect = self.route.config.dialect;
        let mut reply = match words {
            Some(Words::Reply(reply)) if is_success => return Some(reply),
            _ if is_success => return None,
            Some(Words::Reply(reply)) => reply,
            // Until the head has gone, a failure can still have the status of one.
            Some(Words::ErrorEvent(mut headers, data)) => {
                let problem = self.problem(report);
                headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
                let body = error_document(dialect, data.as_bytes(), &problem).to_string().into();
                Reply { status: problem.status, headers, body }
            }
            None => self.problem(report).reply(dialect),
        };
        failure::mark_final(&mut reply, report);
        Some(reply)
    }

    fn problem(&self, report: &Report) -> Problem {
        failure::problem(&self.route, self.recovery.plan(), report)
    }

    /// Delivers a reply to a client that has already had its head.
    async fn end_body(&mut self, report: &Report, mut reply: Reply) {
        let Some(api) = self.inbound.meaning.api.filter(|_| self.outlet.pulse.is_some()) else {
            return self.outlet.close(Err(Broken)).await;
        };
        reply.body = reply.decoded().unwrap_or_default().into_owned().into();
        reply.headers.remove(CONTENT_ENCODING);
        reply.headers.remove(CONTENT_LENGTH);
        if reply.holds_events() {
            // A client that has left needs nothing more.
            let _ = self.outlet.send(reply.body, from_now(FOREVER)).await;
            return;
        }
        let mut problem = self.problem(report);
        if reply.status >= StatusCode::BAD_REQUEST {
            problem.status = reply.status;
        }
        let document = error_document(self.route.config.dialect, &reply.body, &problem);
        self.outlet.close(Ok(error_event(api, document))).await;
    }
}
