//! A Bedrock client's stream is server-sent events inside the proxy, and becomes Bedrock's frames as it leaves.

use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Response};
use tokio::sync::mpsc;

use super::aws;
use crate::proxy::headers;
use crate::proxy::reply::Body;

pub(in crate::proxy) const EVENT_STREAM: &str = "application/vnd.amazon.eventstream";

pub(in crate::proxy) fn framed(mut response: Response<Body>) -> Response<Body> {
    if !headers::content_type(response.headers()).starts_with("text/event-stream") {
        return response;
    }
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM));
    response.headers_mut().remove(CONTENT_LENGTH);
    response.map(|body| match body {
        Body::Whole(events) => Body::Whole(aws::encode(&events).into()),
        Body::Breaking => Body::Breaking,
        Body::Flowing(mut events) => {
            let (sender, frames) = mpsc::channel(1);
            // When the client leaves, this drops `events`, which is how the call learns of it.
            tokio::spawn(async move {
                while let Some(piece) = tokio::select! { piece = events.recv() => piece, () = sender.closed() => None }
                {
                    let _ = sender.send(piece.map(|events| aws::encode(&events).into())).await;
                }
            });
            Body::Flowing(frames)
        }
    })
}
