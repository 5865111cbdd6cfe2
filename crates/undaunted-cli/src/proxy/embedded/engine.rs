//! An engine, and the start of each of its calls.

use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use bytes::Bytes;
use hashlink::LruCache;
use http::header::ACCEPT_ENCODING;
use http::request::Parts;
use http::{Response, Uri};
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use undaunted::driver::SkippingClock;
use undaunted::gate::Gates;
use undaunted::store::Store;

use super::address::{Address, dialect_of};
use super::call::Call;
use super::link::Link;
use super::mailbox::{Headers, Mailbox, Reply, WINDOW, header, listed};
use super::per_process::PerProcess;
use crate::config::{Config, Dialect};
use crate::http_client::HttpClient;
use crate::proxy::dispatch::{self, Arrival, Destination};
use crate::proxy::problem::Problem;
use crate::proxy::reply::Body;
use crate::proxy::route::{LastPlan, Route};
use crate::proxy::sdk::Caller;
use crate::proxy::shared::{Options, Shared};
use crate::sync::lock;
use crate::text::with_causes;

/// How many base URLs an engine keeps a route ready for.
const MOST_ROUTES: usize = 64;

/// It is never shut down, and its thread keeps no process alive.
static RUNTIME: PerProcess<Runtime> = PerProcess::new();

/// A client's request.
#[derive(Debug)]
pub struct Request {
    /// Such as `POST`.
    pub method: String,
    /// Absolute, with any query.
    pub url: String,
    /// As the client would have sent them.
    pub headers: Headers,
    /// Empty if there is none.
    pub body: Bytes,
    /// The base URL that the client was given. Without it, that is inferred from `url`.
    pub base_url: Option<String>,
    /// How the client waits and retries by itself.
    pub client: Client,
}

/// What has to be allowed for in the client.
#[derive(Debug, Clone, Copy)]
pub enum Client {
    /// Its own timer and retries go on, as its headers describe them.
    Sdk,
    /// It waits for as long as the call takes, so it is sent no keep-alive, and it never retries.
    Patient {
        /// How long it would have let a target be silent.
        read_timeout: Option<Duration>,
        /// How often it would have retried, which is how often an endpoint that we do not know is.
        retries: u32,
    },
}

/// A route with its options, which may be used from any thread and on both sides of a fork.
pub struct Engine {
    config: Config,
    store: Store,
    started: PerProcess<Started>,
}

struct Started {
    shared: Arc<Shared>,
    /// By dialect, base URL and cloud.
    routes: Mutex<LruCache<String, Arc<Route>>>,
}

impl Engine {
    /// Reads the options, any file that they name, and the keys in the environment. `store` is the ledger for the
    /// keyed writes of an `http` route.
    pub fn new(options: Value, store: Option<Store>) -> Result<Self, String> {
        let config = Config::for_embedding(options)?;
        let engine = Self { config, store: store.unwrap_or_default(), started: PerProcess::new() };
        engine.started()?;
        Ok(engine)
    }

    /// Begins a call whose targets have their gates among `gates`. An error means that HTTP does not allow the request.
    pub fn start(&self, request: Request, gates: Gates, waker: Waker) -> Result<Call, String> {
        self.start_by(SkippingClock::default(), request, gates, waker)
    }

    /// As [`start`](Self::start), for a host whose user's tests can skip waits.
    pub fn start_by(&self, clock: SkippingClock, request: Request, gates: Gates, waker: Waker) -> Result<Call, String> {
        let Request { method, url, headers, body, base_url, client } = request;
        let head = head(&method, &url, &headers)?;
        let started = self.started()?;
        let template = match &self.config.routes[..] {
            [only] => only,
            routes => routes.iter().find(|route| route.dialect == dialect_of(&head.headers)).unwrap_or(&routes[0]),
        };
        let address = Address::of(template.dialect, &head.method, &head.uri, base_url.as_deref())?;
        let route = started.route(template, &address).map_err(|error| with_causes(&error))?;

        let mailbox = Arc::new(Mailbox { state: Mutex::default(), changes: Default::default(), host: waker });
        let origin = address.target.url.origin().ascii_serialization();
        let link = Arc::new(Link { mailbox: mailbox.clone(), gates, clock, origin, catching_up: Mutex::default() });
        let caller = match client {
            Client::Sdk => Caller { interim: None, ..Caller::of(&head) },
            Client::Patient { read_timeout, retries } => Caller::patient(read_timeout, retries),
        };
        let (shared, dialect) = (started.shared.clone(), template.dialect);
        let destination = Destination { route, path: address.path, query: address.query };
        let arrival = Arrival { destination, is_prefixed: false, caller, host: Some(link.clone()) };
        let replier = Replier { link, has_ended: false };
        let task =
            runtime()?.spawn(async move { replier.pass(answer(shared, dialect, arrival, head, body).await).await });
        Ok(Call::new(mailbox, task.abort_handle()))
    }

    fn started(&self) -> Result<Arc<Started>, String> {
        self.started.get(|| {
            let config = Config { routes: Vec::new(), ..self.config.clone() };
            let options = Options { store: self.store.clone(), ..Options::new(config, HttpClient::direct()) };
            let shared = Arc::new(Shared::new(options).map_err(|error| with_causes(&error))?);
            Ok(Started { shared, routes: Mutex::new(LruCache::new(MOST_ROUTES)) })
        })
    }
}

impl Started {
    fn route(&self, template: &crate::config::Route, Address { target, .. }: &Address) -> miette::Result<Arc<Route>> {
        let key = format!("{} {} {:?} {:?}", template.name, target.url, target.cloud, target.api_version);
        let mut routes = lock(&self.routes);
        if let Some(route) = routes.get(&key) {
            return Ok(route.clone());
        }
        let route = Arc::new(Route::new(template.for_client_at(target), &self.shared.metrics)?);
        routes.insert(key, route.clone());
        Ok(route)
    }
}

fn runtime() -> Result<Arc<Runtime>, String> {
    let runtime =
        RUNTIME.get(|| Builder::new_multi_thread().worker_threads(1).thread_name("undaunted").enable_all().build());
    runtime.map_err(|error| format!("cannot start the engine's thread: {error}"))
}

/// An error repeats no URL or value, which may hold a key.
fn head(method: &str, url: &str, headers: &Headers) -> Result<Parts, String> {
    let (mut head, ()) = http::Request::new(()).into_parts();
    head.method = method.parse().map_err(|_| "the request's method is not valid")?;
    head.uri = url.parse::<Uri>().map_err(|error| format!("the request's URL is not valid: {error}"))?;
    for pair in headers {
        let (name, value) = header(pair).ok_or_else(|| format!("the header {:?} is not valid", pair.0))?;
        head.headers.try_append(name, value).map_err(|_| "the request has too many headers")?;
    }
    Ok(head)
}

async fn answer(
    shared: Arc<Shared>,
    dialect: Dialect,
    arrival: Arrival,
    mut head: Parts,
    body: Bytes,
) -> Response<Body> {
    // The host decodes whatever it asked for, and a signature may cover this header.
    let encodings = head.headers.get(ACCEPT_ENCODING).cloned();
    let body = async { Ok::<_, Problem>(shared.bytes.take(body.len())?.attach(body)) };
    match dispatch::take_in(&shared, arrival, &mut head, body).await {
        Ok(mut call) => {
            if let Some(encodings) = encodings {
                call.inbound.headers.insert(ACCEPT_ENCODING, encodings);
            }
            dispatch::run(call, None, &LastPlan::default()).await
        }
        Err(problem) => dispatch::refuse(&shared, &problem, dialect).into_response(),
    }
}

/// Hands the host its reply, which is given an ending even if the call is cancelled or panics.
struct Replier {
    link: Arc<Link>,
    has_ended: bool,
}

impl Replier {
    async fn pass(mut self, response: Response<Body>) {
        let (mailbox, (head, mut body)) = (&self.link.mailbox, response.into_parts());
        let (attempt, unanswered) = {
            let state = lock(&mailbox.state);
            // A stream that has begun has had its response, however soon it broke.
            (state.speaker, state.unanswered.filter(|_| matches!(body, Body::Whole(_))))
        };
        let head = Reply::Head { status: head.status.as_u16(), headers: listed(&head.headers), attempt, unanswered };
        if let Body::Whole(bytes) = body {
            let chunk = (!bytes.is_empty()).then_some(Reply::Chunk(bytes));
            mailbox.reply([head].into_iter().chain(chunk).chain([Reply::End]));
        } else {
            mailbox.reply([head]);
            while let Some(frame) = body.frame().await {
                let Ok(frame) = frame else { return };
                mailbox.reply(frame.into_data().map(Reply::Chunk));
                mailbox.until(|state| state.unread < WINDOW).await;
            }
            mailbox.reply([Reply::End]);
        }
        self.has_ended = true;
    }
}

impl Drop for Replier {
    fn drop(&mut self) {
        if !self.has_ended {
            let attempt = lock(&self.link.mailbox.state).speaker;
            self.link.mailbox.reply([Reply::Broken { attempt }]);
        }
    }
}
