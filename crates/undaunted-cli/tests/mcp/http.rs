//! An HTTP server that the test plays, one connection for each request.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use crate::harness::{PATIENCE, eventually, rpc};

pub(crate) struct Remote {
    pub(crate) url: String,
    address: SocketAddr,
    requests: Receiver<Request>,
    /// GETs come at a time of their own, so they have their own queue.
    gets: Receiver<Request>,
}

pub(crate) struct Request {
    /// Such as `POST /mcp`.
    pub(crate) line: String,
    pub(crate) headers: HashMap<String, String>,
    pub(crate) body: Value,
    socket: TcpStream,
}

impl Remote {
    pub(crate) fn start() -> Self {
        Self::start_at(([127, 0, 0, 1], 0).into())
    }

    pub(crate) fn start_at(address: SocketAddr) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let address = listener.local_addr().unwrap();
        let ((to_requests, requests), (to_gets, gets)) = (channel(), channel());
        std::thread::spawn(move || {
            let requests = listener.incoming().flatten().filter_map(Request::read);
            for request in requests.take_while(|request| request.line != "STOP") {
                drop(if request.line.starts_with("GET") { &to_gets } else { &to_requests }.send(request));
            }
        });
        Self { url: format!("http://{address}/mcp"), address, requests, gets }
    }

    /// Returns its address, once connections to it are refused.
    pub(crate) fn stop(self) -> SocketAddr {
        TcpStream::connect(self.address).unwrap().write_all(b"STOP HTTP/1.1\r\n\r\n").unwrap();
        eventually("a refusal", || TcpStream::connect(self.address).err());
        self.address
    }

    pub(crate) fn next(&self) -> Request {
        self.requests.recv_timeout(PATIENCE).expect("a request")
    }

    #[track_caller]
    pub(crate) fn expect(&self, method: &str) -> Request {
        let request = self.next();
        assert_eq!(request.body["method"], method);
        request
    }

    pub(crate) fn get(&self) -> Request {
        self.gets.recv_timeout(PATIENCE).expect("a GET")
    }
}

impl Request {
    fn read(socket: TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(socket);
        let mut lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = lines.next()?.rsplit_once(' ')?.0.to_owned();
        let headers: HashMap<_, _> = lines
            .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.into(), value.to_owned())))
            .collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        Some(Self {
            line,
            headers,
            body: serde_json::from_slice(&body).unwrap_or_default(),
            socket: reader.into_inner(),
        })
    }

    /// Each of `headers` ends with CRLF. The body ends when the request is dropped.
    pub(crate) fn respond(mut self, status: u16, headers: &str, body: &str) -> Self {
        self.write(&format!("HTTP/1.1 {status} -\r\nconnection: close\r\n{headers}\r\n{body}"));
        self
    }

    pub(crate) fn response(&self, result: Value) -> Value {
        rpc(json!({"id": self.body["id"], "result": result}))
    }

    pub(crate) fn reply(self, result: Value) -> Self {
        let mut response = serde_json::to_string_pretty(&self.response(result)).unwrap();
        response.push('\n');
        let headers = format!("content-type: application/json\r\ncontent-length: {}\r\n", response.len());
        self.respond(200, &headers, &response)
    }

    pub(crate) fn stream(self, events: &str) -> Self {
        self.respond(200, "content-type: text/event-stream\r\n", events)
    }

    pub(crate) fn write(&mut self, text: &str) {
        self.socket.write_all(text.as_bytes()).unwrap();
    }

    pub(crate) fn wait_until_closed(mut self) {
        self.socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let end = self.socket.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(end, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
    }
}
