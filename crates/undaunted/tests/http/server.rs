//! A server that gives each request the next of its raw replies, and then closes the connection.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use undaunted::{Policy, Settings};

/// Closes without a word.
pub(crate) const LOST: &str = "";
/// Ends a reply that then stalls.
pub(crate) const STALL: &str = "<stall>";

pub(crate) fn reply(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}content-length: {}\r\n\r\n{body}", body.len())
}

pub(crate) fn quick() -> Policy {
    Policy::tool().with(&Settings::new().max_retries(2).initial_delay(Duration::from_millis(1))).unwrap()
}

pub(crate) struct Server {
    pub(crate) url: String,
    bodies: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// The last reply is repeated.
    pub(crate) async fn start(replies: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), bodies: Arc::default() };
        let (bodies, replies): (_, Vec<_>) = (server.bodies.clone(), replies.iter().map(ToString::to_string).collect());
        tokio::spawn(async move {
            let mut stalled = Vec::new();
            for reply in replies.iter().chain(std::iter::repeat(&replies[replies.len() - 1])) {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let (mut line, mut length) = (String::new(), 0);
                while stream.read_line(&mut line).await.unwrap() > 2 {
                    length = line.strip_prefix("content-length: ").map_or(length, |text| text.trim().parse().unwrap());
                    line.clear();
                }
                let mut body = vec![0; length];
                stream.read_exact(&mut body).await.unwrap();
                bodies.lock().unwrap().push(String::from_utf8(body).unwrap());
                stream.write_all(reply.trim_end_matches(STALL).as_bytes()).await.unwrap();
                stalled.extend(reply.ends_with(STALL).then_some(stream));
            }
        });
        server
    }

    /// The body of each request so far.
    pub(crate) fn bodies(&self) -> Vec<String> {
        self.bodies.lock().unwrap().clone()
    }
}

/// A URL that refuses connections for as long as the socket is kept.
pub(crate) fn dead_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}
