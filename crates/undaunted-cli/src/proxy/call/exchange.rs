//! One attempt: send the request, and read the response in the way that it calls for.

use std::pin::pin;
use std::time::SystemTime;

use bytes::Bytes;
use http::response::Parts;
use http::{Method, StatusCode};
use http_body::Body as _;
use tokio::time::Instant;
use undaunted::{Attempt, Failure, Kind, dialect};

use super::streaming::Silence;
use super::{Call, Ended, Words};
use crate::chaos;
use crate::http_client::Body;
use crate::proxy::headers;
use crate::proxy::limits::Gathered;
use crate::proxy::outlet::{FOREVER, Interruption, from_now};
use crate::proxy::problem::Problem;
use crate::proxy::reply::Reply;

/// Bodies that are used as they come, and may never end.
const FLOWING_TYPES: [&str; 6] = [
    "text/event-stream",
    "application/x-ndjson",
    "application/grpc",
    "application/vnd.amazon.eventstream",
    "audio/",
    "video/",
];

impl Call {
    pub(super) async fn exchange(&mut self, attempt: &Attempt) -> Result<Ended, Interruption> {
        let index = attempt.target_index();
        let mut request = match self.route.upstreams[index].request(&self.inbound) {
            Ok(request) => request,
            Err(failure) => return Ok(failure.into()),
        };
        let expires = attempt.expires().map_or_else(|| from_now(FOREVER), Instant::from_std);
        let mut silence = Silence::new(expires, &self.route.config.policy, &self.inbound);
        let (client, chaos) = (&self.shared.client, self.shared.chaos.as_deref());
        let response = if self.upgrade.is_some() {
            headers::add_websocket_upgrade(request.headers_mut());
            silence.bear(&mut self.outlet, Box::pin(client.send_http1(request)).as_mut()).await?
        } else {
            silence.bear(&mut self.outlet, pin!(chaos::send(chaos, client, index, request))).await?
        };
        let (mut head, body) = match response {
            Ok(response) => response.into_parts(),
            Err(error) => return Ok(error.failure().into()),
        };
        silence.note_bytes();
        self.route.adapt(&mut head, index, &self.inbound);

        let content_type = headers::content_type(&head.headers);
        let (meaning, is_success) = (&self.inbound.meaning, head.status.is_success());
        if head.status == StatusCode::SWITCHING_PROTOCOLS {
            Ok(self.tunnel(head))
        } else if is_success
            && meaning.is_stream
            && !content_type.contains("json")
            && headers::compression(&head.headers).is_none()
        {
            // Boxed, like the other rare paths, to keep the common call small.
            Box::pin(self.relay(head, body, silence)).await
        } else if is_success && meaning.api.is_none() && FLOWING_TYPES.iter().any(|kind| content_type.starts_with(kind))
        {
            Box::pin(self.pass_through(head, Vec::new(), body)).await
        } else {
            self.gather(head, body, &mut silence).await
        }
    }

    /// Reads a response whole, so that one cut short or holding an error can be retried.
    async fn gather(&mut self, head: Parts, mut body: Body, silence: &mut Silence) -> Result<Ended, Interruption> {
        let Ok(mut gathered) = Gathered::new(&self.shared.bytes, body.size_hint().lower()) else {
            return Box::pin(self.spill(head, Vec::new(), body)).await;
        };
        while !body.is_end_stream() {
            let next = silence.bear(&mut self.outlet, pin!(body.next_chunk())).await?;
            match next {
                Ok(Some(chunk)) if gathered.push(&chunk).is_err() => {
                    return Box::pin(self.spill(head, vec![gathered.finish(), chunk], body)).await;
                }
                Ok(Some(_)) => silence.note_bytes(),
                Ok(None) => break,
                Err(error) => return Ok(error.failure().into()),
            }
        }
        Ok(self.judge(Reply { status: head.status, headers: head.headers, body: gathered.finish() }))
    }

    fn judge(&mut self, mut reply: Reply) -> Ended {
        let plain = match reply.decoded() {
            Ok(plain) => plain,
            Err(error) => return Failure::new(Kind::Network).with_reason(format!("broken gzip: {error}")).into(),
        };
        let (status, now, meaning) = (reply.status.as_u16(), SystemTime::now(), &self.inbound.meaning);
        // Elsewhere a 2xx that mentions an error is only describing something, such as a failed batch.
        let is_from_a_model = meaning.api.is_some()
            || (meaning.model.is_some() && headers::content_type(&reply.headers).contains("json"));
        let is_readable = headers::compression(&reply.headers).is_none_or(|coding| coding == "gzip");
        let mut failure = if is_from_a_model && is_readable && self.inbound.method == Method::POST {
            let reading = dialect::read(status, &reply.headers, &plain, now);
            reading.usage.into_iter().for_each(|usage| self.recovery.handle_usage(usage));
            reading.failure
        } else {
            dialect::classify_http(status, &reply.headers, &plain, now)
        };
        if self.outlet.is_flowing() && failure.is_none() && !reply.holds_events() {
            failure = Some(not_a_stream());
        }
        drop(plain);
        let disguised = failure.as_ref().filter(|failure| reply.status.is_success() && failure.circumstance.is_none());
        match disguised.map(|failure| failure.kind) {
            // Under its 2xx, what is left of a broken answer would pass for a short one.
            Some(kind) if kind == Kind::Network || reply.holds_events() => return Ended { failure, words: None },
            // An SDK that expects events would find none, and take the error for an empty answer.
            Some(kind) if meaning.is_stream => reply.status = Problem::status_for(kind),
            _ => {}
        }
        Ended { failure, words: Some(Words::Reply(reply)) }
    }

    /// A response that cannot be held. An answer may have been paid for, so it is passed on unchecked.
    async fn spill(&mut self, head: Parts, read: Vec<Bytes>, body: Body) -> Result<Ended, Interruption> {
        match dialect::classify_http(head.status.as_u16(), &head.headers, &[], SystemTime::now()) {
            Some(failure) => Ok(failure.into()),
            None if self.outlet.is_flowing() => Ok(not_a_stream().into()),
            None => self.pass_through(head, read, body).await,
        }
    }

    /// Sends a body on as it comes, after the part already `read`.
    async fn pass_through(&mut self, head: Parts, read: Vec<Bytes>, mut body: Body) -> Result<Ended, Interruption> {
        self.recovery.handle_content();
        self.commit();
        self.outlet.pulse = None;
        self.outlet.offer(head.status, head.headers);
        self.outlet.open();
        let policy = &self.route.config.policy;
        let expires = from_now(policy.stream_timeout().into_iter().chain(policy.deadline()).min().unwrap_or(FOREVER));
        let idle = policy.idle_timeout().unwrap_or(FOREVER);
        for chunk in read {
            self.outlet.send(chunk, expires).await?;
        }
        while !body.is_end_stream() {
            let next = self.outlet.attend(pin!(body.next_chunk()), expires.min(from_now(idle))).await?;
            match next {
                Ok(Some(chunk)) => self.outlet.send(chunk, expires).await?,
                Ok(None) => break,
                Err(error) => return Ok(error.failure().into()),
            }
        }
        Ok(Ended::default())
    }
}

fn not_a_stream() -> Failure {
    Failure::new(Kind::Other).with_reason("a request for a stream was answered with something else")
}
