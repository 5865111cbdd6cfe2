//! The services that the demo's agents depend on, and the one way of calling them.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};
use undaunted::{Failure, Kind, dialect};

use crate::chaos::{Chaos, FaultyServer};
use crate::http_client::HttpClient;
use crate::sync::lock;

/// The tools that the model asks for, one a turn, before it gives its answer.
const ITINERARY: [&str; 3] = ["search_flights", "check_seats", "pay"];

/// One HTTP request, classified and not retried.
pub(super) async fn post(client: HttpClient, url: String, body: Value) -> Result<Value, Failure> {
    let request = Request::post(url).body(Full::new(Bytes::from(body.to_string())));
    let response = client.send(request.map_err(|_| Kind::Other)?).await.map_err(|error| error.failure())?;
    let (head, body) = response.into_parts();
    let body = body.collect().await.map_err(|error| error.failure().with_status(head.status.as_u16()))?.to_bytes();
    match dialect::classify(head.status.as_u16(), &head.headers, &body, SystemTime::now()) {
        Some(failure) => Err(failure),
        None => serde_json::from_slice(&body).map_err(|_| Kind::ServerError.into()),
    }
}

/// A provider of Chat Completions whose model books a trip.
pub(super) async fn model(chaos: Chaos) -> io::Result<FaultyServer> {
    FaultyServer::start(chaos, Duration::from_millis(120), |request| {
        let messages = request["messages"].as_array().into_iter().flatten();
        let turn = messages.filter(|message| message["role"] == "tool").count();
        let choice = match ITINERARY.get(turn) {
            Some(tool) => {
                let function = json!({ "name": tool, "arguments": "{}" });
                let call = json!({ "id": format!("call_{turn}"), "type": "function", "function": function });
                json!({ "finish_reason": "tool_calls", "message": { "role": "assistant", "tool_calls": [call] } })
            }
            None => json!({ "finish_reason": "stop", "message": { "role": "assistant", "content": "It is booked." } }),
        };
        let usage = json!({ "prompt_tokens": 900, "completion_tokens": 60 });
        json!({ "object": "chat.completion", "choices": [choice], "usage": usage })
    })
    .await
}

/// An airline, whose tools only read.
pub(super) async fn airline(chaos: Chaos) -> io::Result<FaultyServer> {
    FaultyServer::start(chaos, Duration::from_millis(40), |_| json!({ "flight": "UN 8642", "seats": 3 })).await
}

/// A bank that makes every charge that it is asked for, repeats included.
pub(super) struct Bank {
    pub(super) server: FaultyServer,
    /// How often each customer has been charged.
    charges: Arc<Mutex<HashMap<u64, usize>>>,
}

impl Bank {
    /// It takes `{"charge": customer}` and `{"look_up": customer}`, and answers `{"paid": bool}`.
    pub(super) async fn open(chaos: Chaos) -> io::Result<Self> {
        let charges = Arc::new(Mutex::new(HashMap::new()));
        let books = charges.clone();
        let server = FaultyServer::start(chaos, Duration::from_millis(40), move |request| {
            let mut books = lock(&books);
            if let Some(customer) = request["charge"].as_u64() {
                *books.entry(customer).or_default() += 1;
            }
            let customer = request["charge"].as_u64().or(request["look_up"].as_u64());
            json!({ "paid": customer.is_some_and(|customer| books.contains_key(&customer)) })
        });
        Ok(Self { server: server.await?, charges })
    }

    pub(super) fn charges(&self, customer: u64) -> usize {
        lock(&self.charges).get(&customer).copied().unwrap_or(0)
    }
}
