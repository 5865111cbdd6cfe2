//! The request for one attempt, where that is more than the client's own with another model and key.

use bytes::Bytes;
use http::{HeaderMap, Request};
use http_body_util::Full;
use undaunted::Failure;
use undaunted::dialect::Api;
use undaunted::dialect::json::Object;
use undaunted::dialect::translate::{self, Continuation, Destination, Translation, Translator, Untranslatable};
use undaunted::recovery::Signal;

use super::context::Call;
use super::exchange::Exchange;
use super::revisions::Revision;
use crate::config::Target;
use crate::proxy::cloud::Address;
use crate::proxy::limits::Excess;
use crate::proxy::request::Payload;
use crate::proxy::rewriting;
use crate::sync::lock;

pub(super) struct Outbound {
    pub(super) request: Request<Full<Bytes>>,
    /// Its body.
    pub(super) sent: Bytes,
    /// Set if the answer is not the client's as it comes.
    pub(super) translator: Option<Box<Translator>>,
}

impl Outbound {
    /// The client's own request, if that will do.
    pub(super) fn plain(call: &Call, target: usize) -> Option<Result<Self, Failure>> {
        let (upstream, payload) = (&call.route.upstreams[target], call.payload(target));
        let is_plain = upstream.authorizer.is_none() && !needs_rewriting(call, target, &payload);
        is_plain.then(|| {
            let (request, _) = upstream.request(&call.inbound, &call.meaning, &payload)?;
            Ok(Self { request, sent: payload.bytes, translator: None })
        })
    }

    pub(super) async fn rewritten(exchange: &Exchange) -> Result<Self, Failure> {
        let (call, target) = (&*exchange.call, exchange.target);
        let (upstream, payload) = (&call.route.upstreams[target], call.payload(target));
        let mut outbound = match call.meaning.api.filter(|_| needs_rewriting(call, target, &payload)) {
            Some(api) => rewrite(exchange, api, payload.bytes).await?,
            None => {
                let (request, sent) = upstream.request(&call.inbound, &call.meaning, &payload)?;
                Self { request, sent, translator: None }
            }
        };
        if let Some(authorizer) = &upstream.authorizer {
            authorizer.authorize(&mut outbound.request, &outbound.sent).await?;
        }
        Ok(outbound)
    }
}

fn needs_rewriting(call: &Call, target: usize, payload: &Payload) -> bool {
    let Some(api) = call.meaning.api.filter(|_| call.route.rewrites) else { return false };
    !call.route.upstreams[target].takes_as_it_is(&call.meaning)
        || (target > 0 && !call.meaning.is_portable)
        || lock(&call.revisions).continuation().is_some()
        || translate::may_hold_fallback_marks(api, &payload.bytes)
}

async fn rewrite(exchange: &Exchange, from: Api, request: Bytes) -> Result<Outbound, Failure> {
    let (call @ Call { shared, inbound, meaning, .. }, index) = (&*exchange.call, exchange.target);
    let upstream = &call.route.upstreams[index];
    let (to, model) = (upstream.config.api_for(from), upstream.model(meaning).unwrap_or_default().to_owned());
    if index > 0 && to == from && !meaning.is_portable {
        return Err(Failure::passed_over("the request names something that only its own provider holds"));
    }
    let (revision, continuation) = {
        let mut revisions = lock(&call.revisions);
        revisions.get_mut(index).has_unpaired_calls = false;
        (revisions.get_mut(index).clone(), revisions.continuation().cloned())
    };
    let is_prefill = !revision.refuses_prefill && continuation.as_ref().is_some_and(|it| it.suits_prefill(to, &model));
    let headers = (!upstream.takes_as_it_is(meaning)).then(|| upstream.headers_for(to, inbound, meaning));
    let (target, is_stream) = (upstream.config.clone(), meaning.is_stream);
    let job = Job {
        from,
        to,
        target,
        model,
        is_stream,
        is_prefill,
        revision,
        continuation,
        headers,
        translation: None,
        changes: Vec::new(),
    };

    let too_large = |excess: Excess| Failure::passed_over(format!("rewriting the request is {}", excess.describe()));
    let original = request.clone();
    let done = rewriting::run(&shared.bytes, request.len(), move || job.run(&request)).await.map_err(too_large)?;
    let (mut job, body) = done.map_err(|untranslatable| {
        lock(&call.revisions).get_mut(index).has_unpaired_calls = untranslatable.is_broken_history();
        Failure::passed_over(untranslatable.to_string())
    })?;
    let body = body.map_or(Ok(original), |body| rewriting::hold(&shared.bytes, body)).map_err(too_large)?;

    let translation = job.translation.take();
    let translator = match &job.continuation {
        Some(continuation) => Some(continuation.translator(translation.as_ref(), is_prefill)),
        None => translation.as_ref().map(Translation::translator),
    };
    let (request, sent) = match job.headers.clone() {
        Some(headers) => {
            let mut path = job.address().path();
            // Without `alt=sse`, Gemini streams a JSON list.
            if to == from && inbound.path.ends_with(":streamGenerateContent") {
                path = path.replace(":generateContent", ":streamGenerateContent");
            }
            (upstream.request_at(path, headers, body.clone())?, body)
        }
        None => {
            upstream.request(inbound, meaning, &Payload { model_span: Payload::model_span_in(&body), bytes: body })?
        }
    };
    job.changes.into_iter().for_each(|change| exchange.signal(Signal::Changed(change.into())));
    let mut revisions = lock(&call.revisions);
    (revisions.get_mut(index).translation, revisions.get_mut(index).was_prefilled) = (translation, is_prefill);
    Ok(Outbound { request, sent, translator: translator.map(Box::new) })
}

/// All that rewriting one request takes, so that another thread can do it.
struct Job {
    from: Api,
    to: Api,
    target: Target,
    model: String,
    is_stream: bool,
    is_prefill: bool,
    revision: Revision,
    continuation: Option<Continuation>,
    /// Set if the request goes to a path of the target's own.
    headers: Option<HeaderMap>,
    translation: Option<Translation>,
    changes: Vec<String>,
}

impl Job {
    /// Gives the new body, unless the old one will do.
    fn run(mut self, request: &[u8]) -> Result<(Self, Option<Vec<u8>>), Untranslatable> {
        let mut body = self.continuation.as_ref().and_then(|it| it.request(request, self.is_prefill));
        if self.continuation.is_some() {
            let how = if self.is_prefill { "by prefill" } else { "by asking for the rest" };
            self.changes.push(format!("continued a cut stream {how}"));
        }
        if self.to != self.from {
            let Self { to: api, ref model, is_stream, is_prefill, .. } = self;
            let to = Destination { api, model, is_stream, is_prefill, refused: &self.revision.refused };
            (body, self.translation) =
                Some(Translation::of(self.from, body.as_deref().unwrap_or(request), to)?).unzip();
            self.changes.extend(self.translation.iter().flat_map(Translation::changes).cloned());
        } else if let Some(own) = translate::without_fallback_marks(self.from, body.as_deref().unwrap_or(request)) {
            body = Some(own);
            self.changes.push("took another provider's reasoning and ids out of the history".to_owned());
        }
        if let Some(mut headers) = self.headers.take() {
            let text = body.as_deref().unwrap_or(request);
            let members = Object::parse(text).map(|object| self.address().envelope(&object, &mut headers));
            body = translate::with_members(text, &members.unwrap_or_default()).or(body);
            self.headers = Some(headers);
        }
        Ok((self, body))
    }

    fn address(&self) -> Address<'_> {
        Address { target: &self.target, api: self.to, model: &self.model, is_stream: self.is_stream }
    }
}
