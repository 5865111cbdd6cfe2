//! The proxy as the library's loop sees it: a way to send a request, and to read its response as that calls for.

use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::BoxFuture;
use http::StatusCode;
use undaunted::driver::{Signals, Straggler, Transport};
use undaunted::recovery::{Attempt, Recovery, Retry, Signal};
use undaunted::{Action, Failure, Kind, dialect};

use super::context::Call;
use super::exchange::{Ended, Exchange, Output};
use super::outbound::Outbound;
use super::{flowing, mend, translated, tunnel, whole};
use crate::chaos;
use crate::proxy::cloud::Authorizer;
use crate::proxy::headers::{self, Compression};
use crate::proxy::host::HasOwnCredential;
use crate::proxy::observer::Wait;
use crate::proxy::request::Repetition;

/// Bodies that are used as they come, and may never end.
const FLOWING_TYPES: [&str; 6] = [
    "text/event-stream",
    "application/x-ndjson",
    "application/grpc",
    "application/vnd.amazon.eventstream",
    "audio/",
    "video/",
];

pub(super) struct HttpTransport(pub(super) Arc<Call>);

impl Transport for HttpTransport {
    type Output = Output;
    type Exchange = BoxFuture<'static, Result<Ended, Failure>>;

    fn send(&mut self, attempt: Attempt, signals: Signals) -> Self::Exchange {
        let (call, number, target) = (self.0.clone(), attempt.number(), attempt.target_index());
        call.shared.monitor.set_waiting(&call.progress, false);
        if call.meaning.is_stream {
            call.responder.note_attempt(call.provenance(number, target));
        }
        mend::changes(&call, target).for_each(|change| signals.send(Signal::Changed(change.into())));
        let exchange = Exchange { call, number, target, signals };
        Box::pin(async move { Ok(translated::error(&exchange, send(&exchange).await?)) })
    }

    fn read(&mut self, ended: Result<Ended, Failure>) -> Ended {
        read(ended)
    }

    fn repair<'a>(&'a mut self, target: usize, failure: &Failure, error: Option<&Output>) -> BoxFuture<'a, bool> {
        Box::pin(mend::mend(&self.0, target, failure.clone(), mend::text_of(error)))
    }

    fn on_retry(&mut self, retry: &Retry) {
        self.0.shared.monitor.on_retry(&self.0.progress, retry);
    }

    fn on_wait(&mut self, recovery: &Recovery) {
        let (route, Some((target, expected))) = (&self.0.route.config, recovery.waits_for()) else { return };
        self.0.note_wait(|| Wait {
            route: route.name.clone(),
            target: route.targets[target].name.clone(),
            failure: recovery.last_failure().map(|failure| failure.kind),
            next_try: recovery.rests_until().and(Some(expected)),
        });
    }

    fn outlive(&mut self, straggler: Straggler<Self::Exchange>) {
        let shared = &self.0.shared;
        // There is no runtime if the call is being dropped because the process is ending.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let finish = straggler.finish(|ended| Some(read(ended)));
            shared.tasks.spawn_on(shared.stop.clone().run_until_cancelled_owned(finish), &runtime);
        }
    }
}

fn read(ended: Result<Ended, Failure>) -> Ended {
    ended.unwrap_or_else(|failure| Ended::failure(failure, None))
}

async fn send(exchange: &Exchange) -> Result<Ended, Failure> {
    let Call { shared, route, inbound, meaning, spans, .. } = &*exchange.call;
    let Outbound { mut request, sent, translator } = match Outbound::plain(&exchange.call, exchange.target) {
        Some(plain) => plain?,
        None => Box::pin(Outbound::rewritten(exchange)).await?,
    };
    spans.as_ref().inspect(|spans| spans.on_request(exchange.number, request.headers_mut()));
    let upstream = &route.upstreams[exchange.target];
    let response = if let Some(host) = &inbound.host {
        if upstream.config.has_own_credential() {
            request.extensions_mut().insert(HasOwnCredential);
        }
        let request = request.map(|body| body.into_inner().unwrap_or_default());
        host.clone().send(exchange.number, request, &|signal| exchange.signal(signal)).await?
    } else if inbound.upgrade.is_some() {
        headers::add_websocket_upgrade(request.headers_mut());
        Box::pin(shared.client.send_http1(request)).await?
    } else {
        chaos::send(shared.chaos.as_deref(), &shared.client, exchange.target, request).await?
    };
    let (mut head, body) = response.into_parts();
    spans.as_ref().inspect(|spans| spans.on_response(head.status));
    route.adapt(&mut head, exchange.target, inbound);
    if inbound.caller.timeout.is_some() {
        exchange.signal(Signal::Bytes);
    }
    if let Some(limits) = dialect::rate_limits(&head.headers, SystemTime::now()) {
        exchange.signal(Signal::Limits(limits));
    }

    if head.status == StatusCode::SWITCHING_PROTOCOLS {
        return tunnel::open(&exchange.call, head);
    }
    if matches!(head.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
        upstream.authorizer.iter().for_each(Authorizer::note_refusal);
    }
    // The client could neither follow the one nor read the other.
    let is_unusable = head.status.is_redirection() || headers::compression(&head.headers) == Compression::Other;
    if is_unusable && (translator.is_some() || !upstream.takes_as_it_is(meaning)) {
        let failure = Failure::new(Kind::Other).with_action(Action::Switch).with_status(head.status.as_u16());
        return Err(failure.with_reason("a redirect or an unknown compression cannot be translated"));
    }
    let content_type = || headers::content_type(&head.headers);
    let flows = head.status.is_success()
        && match meaning.api {
            Some(_) => meaning.is_stream && !content_type().contains("json"),
            // A write in the ledger has to be able to outlive its client.
            None if meaning.repetition == Repetition::KeyedWrite => false,
            None => FLOWING_TYPES.iter().any(|kind| content_type().starts_with(kind)),
        };
    if !flows {
        return whole::gather(exchange, sent, translator, head, body).await;
    }
    drop(sent);
    if meaning.is_stream && headers::compression(&head.headers) != Compression::Other {
        Box::pin(flowing::relay(exchange, translator, head, body)).await
    } else {
        Box::pin(flowing::pass_through(exchange, head, Vec::new(), body)).await
    }
}
