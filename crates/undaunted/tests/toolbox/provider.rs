//! A scripted Chat Completions server on loopback.

use std::io;
use std::sync::{Arc, Mutex};

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// A status and a body, or `None` to hang up.
pub(crate) type Reply = Option<(u16, String)>;

pub(crate) struct Provider {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Provider {
    /// `script` is given the number of each request, from 0.
    pub(crate) async fn start(script: fn(usize) -> Reply) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let provider = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = provider.requests.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            let requests = requests.clone();
            async move {
                assert_eq!(request.uri().path(), "/v1/chat/completions");
                let body = request.into_body().collect().await.unwrap().to_bytes();
                let mut requests = requests.lock().unwrap();
                let reply = script(requests.len());
                requests.push(serde_json::from_slice(&body).unwrap());
                let (status, body) = reply.ok_or_else(|| io::Error::other("hanging up"))?;
                Response::builder().status(status).body(body).map_err(io::Error::other)
            }
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()));
            }
        });
        provider
    }

    /// The `messages` of each request so far.
    pub(crate) fn histories(&self) -> Vec<Value> {
        self.requests.lock().unwrap().iter().map(|request| request["messages"].clone()).collect()
    }
}

fn completion(message: Value, finish_reason: &str) -> Reply {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 25});
    Some((200, json!({"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage}).to_string()))
}

pub(crate) fn says(text: &str) -> Reply {
    completion(json!({"role": "assistant", "content": text}), "stop")
}

/// Every call has the same id, as on some local servers.
pub(crate) fn calls(tool: &str, arguments: Value) -> Reply {
    let call =
        json!({"id": "call_0", "type": "function", "function": {"name": tool, "arguments": arguments.to_string()}});
    completion(json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
}

pub(crate) fn fails(status: u16, message: &str) -> Reply {
    Some((status, json!({"error": {"message": message}}).to_string()))
}
