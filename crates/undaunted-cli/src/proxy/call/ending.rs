//! What the client is told when the state machine has finished.

use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use undaunted::recovery::GaveUp;
use undaunted::{Kind, Outcome, Report};

use super::{Call, Words};
use crate::proxy::outlet::{FOREVER, Interruption, from_now};
use crate::proxy::problem::Problem;
use crate::proxy::reply::{Broken, Reply, SHOULD_RETRY};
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
    pub(super) fn conclusion(&mut self, report: &Report) -> Option<Reply> {
        let is_success = report.outcome == Outcome::Success;
        let attempt = if is_success { report.attempts.last() } else { report.leading_attempt() };
        let target = attempt.map_or(0, |attempt| attempt.target_index);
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
        reply.headers.insert(SHOULD_RETRY, HeaderValue::from_static("false"));
        if let Some(wait) = report.retry_after.or_else(|| attempt?.failure.as_ref()?.wait_hint) {
            let seconds = wait.as_secs().saturating_add((wait.subsec_nanos() > 0).into());
            reply.headers.entry(RETRY_AFTER).or_insert(seconds.into());
        }
        if report.outcome == Outcome::Unknown {
            reply.headers.insert("x-undaunted-outcome", HeaderValue::from_static("unknown"));
        }
        Some(reply)
    }

    fn problem(&self, report: &Report) -> Problem {
        let attempt = report.leading_attempt();
        let kind = match attempt.and_then(|attempt| attempt.failure.as_ref()) {
            Some(failure) => failure.kind,
            None if report.gave_up == Some(GaveUp::Deadline) && report.retry_after.is_none() => Kind::Timeout,
            None if self.is_rate_limited() => Kind::RateLimited,
            None => Kind::Overloaded,
        };
        let upstream = &self.route.upstreams[attempt.map_or(0, |attempt| attempt.target_index)];
        Problem::failed(kind, format!("{} [{}{}]", report.summary(), upstream.origin, upstream.base_path()))
    }

    /// Whether what kept the call from being sent was a pause that the primary had asked for.
    fn is_rate_limited(&self) -> bool {
        let gate = self.recovery.plan().targets()[0].gate();
        gate.is_some_and(|gate| gate.status(std::time::Instant::now()).paused_for.is_some())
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
