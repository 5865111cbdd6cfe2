//! A provider that puts exactly the scripted bytes on the wire.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::soon;

#[derive(Debug, Clone)]
pub(crate) enum Step {
    Send(Vec<u8>),
    Pause(Duration),
    Await(CancellationToken),
    /// Says nothing until the proxy hangs up.
    Hang,
    Echo,
    Drop,
}

/// What the provider does about one request.
#[derive(Debug, Clone, Default)]
pub(crate) struct Act(Vec<Step>);

impl Act {
    pub(crate) const STREAM_HEAD: &str =
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nx-request-id: r1\r\ntransfer-encoding: chunked\r\n\r\n";

    pub(crate) fn reply(status: u16, body: impl AsRef<[u8]>) -> Self {
        Self::reply_with(status, "", body)
    }

    /// `headers` are whole lines.
    pub(crate) fn reply_with(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Self {
        let length = body.as_ref().len();
        let head =
            format!("HTTP/1.1 {status} X\r\ncontent-type: application/json\r\n{headers}content-length: {length}");
        Self::raw([head.as_bytes(), b"\r\n\r\n", body.as_ref()].concat())
    }

    pub(crate) fn raw(bytes: impl Into<Vec<u8>>) -> Self {
        Self(vec![Step::Send(bytes.into())])
    }

    pub(crate) fn only(step: Step) -> Self {
        Self(vec![step])
    }

    pub(crate) fn stream() -> Self {
        Self::raw(Self::STREAM_HEAD)
    }

    pub(crate) fn send(self, events: impl AsRef<[u8]>) -> Self {
        let events = events.as_ref();
        self.then(Step::Send([format!("{:x}\r\n", events.len()).as_bytes(), events, b"\r\n"].concat()))
    }

    /// Ends a stream cleanly, as far as HTTP can tell.
    pub(crate) fn end(self) -> Self {
        self.then(Step::Send("0\r\n\r\n".into()))
    }

    pub(crate) fn pause(self, millis: u64) -> Self {
        self.then(Step::Pause(Duration::from_millis(millis)))
    }

    pub(crate) fn then(mut self, step: Step) -> Self {
        self.0.push(step);
        self
    }

    pub(crate) fn after(mut self, signal: &CancellationToken) -> Self {
        self.0.insert(0, Step::Await(signal.clone()));
        self
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Seen {
    /// Such as `POST /v1/messages?beta=true`.
    pub(crate) line: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

#[derive(Default)]
struct Log {
    requests: Vec<Seen>,
    hung_up: usize,
}

pub(crate) struct Provider {
    pub(crate) url: String,
    log: watch::Sender<Log>,
}

type Script = dyn Fn(usize, &Seen) -> Act + Send + Sync;

impl Provider {
    /// Follows `acts` in order, and repeats the last.
    pub(crate) async fn start(acts: impl IntoIterator<Item = Act>) -> Self {
        let acts = Vec::from_iter(acts);
        Self::deciding(move |index, _| acts[index.min(acts.len() - 1)].clone()).await
    }

    pub(crate) async fn deciding(script: impl Fn(usize, &Seen) -> Act + Send + Sync + 'static) -> Self {
        let (url, socket) = closed_port();
        let (listener, provider) = (socket.listen(4096).unwrap(), Self { url, log: watch::Sender::default() });
        let (log, script) = (provider.log.clone(), Arc::new(script));
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                tokio::spawn(converse(BufReader::new(socket), script.clone(), log.clone()));
            }
        });
        provider
    }

    pub(crate) fn count(&self) -> usize {
        self.log.borrow().requests.len()
    }

    pub(crate) fn seen(&self, index: usize) -> Seen {
        self.log.borrow().requests[index].clone()
    }

    pub(crate) async fn has_seen(&self, count: usize) {
        soon("a request arrives", self.log.subscribe().wait_for(|log| log.requests.len() >= count)).await.unwrap();
    }

    /// Waits for a request whose `x-call` header has this value.
    pub(crate) async fn has_seen_call(&self, call: &str) {
        let has_come = |log: &Log| log.requests.iter().rev().take(1000).any(|seen| seen.headers["x-call"] == call);
        soon("the call arrives", self.log.subscribe().wait_for(has_come)).await.unwrap();
    }

    /// Waits until the proxy has closed this many connections in the middle of an answer.
    pub(crate) async fn was_hung_up_on(&self, count: usize) {
        soon("the proxy hangs up", self.log.subscribe().wait_for(|log| log.hung_up >= count)).await.unwrap();
    }
}

async fn converse(mut socket: BufReader<TcpStream>, script: Arc<Script>, log: watch::Sender<Log>) {
    while let Some(seen) = read_request(&mut socket).await {
        let mut index = 0;
        log.send_modify(|log| {
            index = log.requests.len();
            log.requests.push(seen.clone());
        });
        for step in script(index, &seen).0 {
            let is_open = match step {
                Step::Send(bytes) => socket.write_all(&bytes).await.is_ok(),
                Step::Pause(pause) => tokio::time::timeout(pause, socket.read_u8()).await.is_err(),
                Step::Await(signal) => signal.run_until_cancelled(socket.read_u8()).await.is_none(),
                Step::Hang => socket.read_u8().await.is_ok(),
                Step::Echo => {
                    let (mut from, mut to) = tokio::io::split(&mut socket);
                    tokio::io::copy(&mut from, &mut to).await.is_err()
                }
                Step::Drop => return,
            };
            if !is_open {
                return log.send_modify(|log| log.hung_up += 1);
            }
        }
    }
}

async fn read_request(socket: &mut BufReader<TcpStream>) -> Option<Seen> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        socket.read_line(&mut head).await.ok().filter(|read| *read > 0)?;
    }
    let (line, fields) = head.split_once(" HTTP/1.1\r\n").unwrap();
    let fields = fields.lines().filter_map(|field| field.split_once(": "));
    let headers: HeaderMap =
        fields.map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.to_str().unwrap().parse().unwrap())];
    socket.read_exact(&mut body).await.ok()?;
    Some(Seen { line: line.to_owned(), headers, body: String::from_utf8(body).unwrap() })
}

/// A URL that refuses connections, and the socket that keeps anything else from taking its port.
pub(crate) fn closed_port() -> (String, TcpSocket) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    (format!("http://{}", socket.local_addr().unwrap()), socket)
}
