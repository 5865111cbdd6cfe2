//! The way back from a target whose answer, stream or error is not in the client's words.

use std::time::SystemTime;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use undaunted::dialect::json::Object;
use undaunted::dialect::translate::{self, Broken, Stored, Translator};
use undaunted::dialect::{self, Api};
use undaunted::recovery::Signal;
use undaunted::{Failure, Kind};

use super::context::Call;
use super::exchange::{Ended, Exchange, Output};
use crate::config::Cloud;
use crate::proxy::limits::Share;
use crate::proxy::problem::Problem;
use crate::proxy::reply::{Reply, broken_gzip};
use crate::proxy::rewriting;

/// A stream on its way through a translator.
pub(super) struct TranslatedStream {
    translator: Box<Translator>,
    /// The client's request, while the answer may have to be stored with it.
    request: Option<Bytes>,
    share: Share,
    /// How the stream ended, once the events before that have been given out.
    ending: Option<Result<(), Failure>>,
}

impl TranslatedStream {
    pub(super) fn new(exchange: &Exchange, translator: Box<Translator>) -> Self {
        Self {
            translator,
            request: request_to_store(exchange),
            share: exchange.call.shared.bytes.share(),
            ending: None,
        }
    }

    pub(super) fn ending(&self) -> Option<Result<(), Failure>> {
        self.ending.clone()
    }

    /// The client's events for what came `next` from the target.
    pub(super) async fn pass(&mut self, exchange: &Exchange, next: Result<Option<Bytes>, Failure>) -> Bytes {
        let outcome = match next {
            Ok(Some(bytes)) => self.translator.feed(&bytes).err().map(Err),
            Ok(None) => Some(self.translator.end()),
            Err(failure) => Some(self.translator.end().map_err(|_| failure.into())),
        };
        let mut events = self.translator.take_events();
        // The holder judges the target's own error, by the user's rules too, and never lets it through.
        if let Some(Err(Broken { error: Some(error), .. })) = &outcome {
            events.extend(format!("event: error\ndata: {}\n\n", error.replace(['\r', '\n'], " ")).bytes());
        }
        self.ending = outcome.map(|outcome| outcome.map_err(|broken| broken.failure));
        if let Err(excess) = self.share.resize(self.translator.held_len()) {
            self.ending =
                Some(Err(Failure::new(Kind::Other).with_reason(format!("the stream is {}", excess.describe()))));
        }
        if self.translator.is_thinking() {
            exchange.signal(Signal::Progress);
        }
        self.translator.usage().into_iter().for_each(|usage| exchange.signal(Signal::Usage(usage)));
        // Before the last event goes, since the client may follow it at once.
        if let Some(request) = self.request.take_if(|_| self.translator.is_over()) {
            store(&exchange.call, request, self.translator.whole().unwrap_or_default()).await;
        }
        events.into()
    }
}

/// A 2xx that came whole, as the client is to get it, or how it failed.
pub(super) async fn whole(
    exchange: &Exchange,
    mut translator: Box<Translator>,
    reply: Reply,
) -> Result<Reply, Box<Ended>> {
    let call = &*exchange.call;
    let plain = reply.decoded().map_err(|error| Ended::failure(broken_gzip(error), None))?;
    let mut body = translator.read_whole(&plain).and_then(|()| translator.whole()).map_err(|failure| {
        let stated = dialect::classify(reply.status.as_u16(), &reply.headers, &plain, SystemTime::now());
        let failure =
            failure.with_wait_hint(stated.and_then(|stated| stated.wait_hint)).with_status(reply.status.as_u16());
        let failure = call.shared.rules.apply(failure, &reply.headers, &plain);
        let error =
            Object::parse(&plain).is_ok_and(|document| document.has("error")).then(|| String::from_utf8_lossy(&plain));
        Ended::failure(failure, error.map(|error| Output::Disguised(reply.headers.clone(), error.into_owned())))
    })?;
    if let Some(request) = request_to_store(exchange) {
        store(call, request, body.clone()).await;
    }
    if call.meaning.is_stream {
        body = translator.take_events();
    } else if call.inbound.path.ends_with(":streamGenerateContent") {
        body = [b"[", &body[..], b"]"].concat();
    }
    let (mut headers, kind) =
        (reply.headers.clone(), if call.meaning.is_stream { "text/event-stream" } else { "application/json" });
    relabel(&mut headers, kind);
    Ok(Reply { status: reply.status, headers, body: body.into() })
}

/// Puts the error of an attempt into the client's envelope, if the target has another. It has been classified by now.
pub(super) fn error(exchange: &Exchange, mut ended: Ended) -> Ended {
    let (meaning, target) = (&exchange.call.meaning, &exchange.call.route.upstreams[exchange.target].config);
    let is_foreign = |api: &Api| {
        let has_clouds_errors = *api == Api::Messages && matches!(target.cloud, Some(Cloud::Bedrock | Cloud::Vertex));
        target.api_for(*api) != *api || (has_clouds_errors && target.cloud != meaning.cloud)
    };
    let (Some(api), Some(failure)) = (meaning.api.filter(is_foreign), &ended.failure) else { return ended };
    let body = |status: http::StatusCode, original: &[u8]| {
        translate::error_body(api.dialect(), status.as_u16(), failure.kind, original)
    };
    match &mut ended.output {
        Some(Output::Reply(reply)) if !reply.status.is_success() => {
            reply.body = body(reply.status, &reply.decoded().unwrap_or_default()).into();
            relabel(&mut reply.headers, "application/json");
        }
        Some(Output::Disguised(_, data)) => {
            *data = String::from_utf8_lossy(&body(Problem::status_for(failure.kind), data.as_bytes())).into_owned();
        }
        _ => {}
    }
    ended
}

/// Notes the id of a Response that a fallback holds. `document` is the Response, or the first event of its stream.
pub(super) fn note_response(exchange: &Exchange, document: &[u8]) {
    let Call { shared, route, inbound, .. } = &*exchange.call;
    if let Some(id) = Object::parse(document).ok().and_then(|it| it.object("response").unwrap_or(it).text("id")) {
        shared.responses.note_made_at(inbound, &id, &route.upstreams[exchange.target].config.name);
    }
}

pub(super) fn relabel(headers: &mut HeaderMap, content_type: &'static str) {
    headers.remove(CONTENT_ENCODING);
    headers.remove(CONTENT_LENGTH);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
}

fn request_to_store(exchange: &Exchange) -> Option<Bytes> {
    (exchange.call.meaning.api == Some(Api::Responses)).then(|| exchange.call.payload(exchange.target).bytes)
}

async fn store(call: &Call, request: Bytes, response: Vec<u8>) {
    let stored = rewriting::run(&call.shared.bytes, request.len(), move || Stored::new(&request, response)).await;
    if let Ok(Some(stored)) = stored {
        call.shared.responses.keep(&call.inbound, stored, &call.shared.bytes);
    }
}
