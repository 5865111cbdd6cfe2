//! `undaunted serve` as a child process, and a client for it.

use std::fmt::Write;
use std::process::Stdio;

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use super::{Api, soon};

/// A configuration in which every route, the default ones included, leads to the given targets on loopback.
#[derive(Clone)]
pub(crate) struct Setup {
    targets: Vec<String>,
    server: String,
    policy: toml::Table,
    route: String,
    open_files: Option<u32>,
}

impl Setup {
    pub(crate) fn new(url: &str) -> Self {
        Self::with_first(url, "")
    }

    /// `more` is further keys of the target, each after a comma.
    pub(crate) fn with_first(url: &str, more: &str) -> Self {
        let policy =
            "max_retries = 2\ninitial_delay = '5ms'\njitter = 'none'\nfailure_threshold = 1000".parse().unwrap();
        Self { targets: Vec::new(), server: String::new(), policy, route: String::new(), open_files: None }
            .fallback(url, more)
    }

    pub(crate) fn fallback(mut self, url: &str, more: &str) -> Self {
        let name = ["A", "B", "C"][self.targets.len()];
        self.targets.push(format!("{{ name = '{name}', url = '{url}'{more} }}"));
        self
    }

    pub(crate) fn server(self, keys: &str) -> Self {
        Self { server: keys.to_owned(), ..self }
    }

    pub(crate) fn route(self, keys: &str) -> Self {
        Self { route: keys.to_owned(), ..self }
    }

    /// Sets the hard limit on the proxy's open files.
    #[cfg(unix)]
    pub(crate) fn open_files(self, limit: u32) -> Self {
        Self { open_files: Some(limit), ..self }
    }

    pub(crate) fn policy(mut self, keys: &str) -> Self {
        self.policy.extend(keys.parse::<toml::Table>().unwrap());
        self
    }

    /// The command that serves it, with its files in `folder`.
    pub(crate) fn command(&self, folder: &TempDir) -> Command {
        let Self { targets, server, policy, route, open_files } = self;
        let mut text = format!("[server]\n{server}\n[policy]\n{policy}\n");
        let routes = [
            ("openai", "openai"),
            ("anthropic", "anthropic"),
            ("gemini", "gemini"),
            ("google", "gemini"),
            ("shop", "http"),
        ];
        for (name, dialect) in routes {
            // Each of these keys means something to only one kind of route.
            let is_for_http = ["deduplicates", "safe", "keep_for"].iter().any(|key| route.starts_with(key));
            let route = if is_for_http == (dialect == "http") { route } else { "" };
            let targets = targets.iter().map(|it| if dialect == "http" { without_model(it) } else { it.clone() });
            let targets = targets.collect::<Vec<_>>().join(", ");
            writeln!(text, "[routes.{name}]\ndialect = '{dialect}'\n{route}\ntargets = [{targets}]").unwrap();
        }
        std::fs::write(folder.path().join("undaunted.toml"), text).unwrap();
        let mut command = Command::new(if open_files.is_some() { "/bin/sh" } else { env!("CARGO_BIN_EXE_undaunted") });
        if let Some(limit) = open_files {
            command.args(["-c", &format!(r#"ulimit -n {limit} && exec "$0" "$@""#), env!("CARGO_BIN_EXE_undaunted")]);
        }
        command.current_dir(folder).env_clear().env("HOME", folder.path()).kill_on_drop(true);
        command.env("OWN_KEY", "own-key").env("TOKEN", "the-proxy-token-0123456789");
        command.args(["serve", "--config", "undaunted.toml", "--workers", "2", "--reports", "reports.jsonl"]);
        command
    }

    pub(crate) async fn start(&self) -> Proxy {
        self.start_in(TempDir::new().unwrap()).await
    }

    pub(crate) async fn start_in(&self, folder: TempDir) -> Proxy {
        let log = std::fs::File::create(folder.path().join("log")).unwrap();
        let mut command = self.command(&folder);
        let mut child = command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let line = soon("the proxy starts", BufReader::new(child.stdout.take().unwrap()).lines().next_line()).await;
        let mut proxy = Proxy { address: String::new(), child, folder };
        let line = line.unwrap().unwrap_or_else(|| panic!("the proxy did not start: {}", proxy.file("log")));
        proxy.address = line.strip_prefix("listening on http://").unwrap().to_owned();
        proxy
    }
}

fn without_model(target: &str) -> String {
    let keys = target.trim_matches(['{', '}']).split(", ").filter(|key| !key.starts_with("model"));
    format!("{{{}}}", keys.collect::<Vec<_>>().join(", "))
}

pub(crate) struct Proxy {
    pub(crate) address: String,
    pub(crate) child: Child,
    pub(crate) folder: TempDir,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) bytes: Bytes,
    pub(crate) text: String,
}

impl Answer {
    pub(crate) async fn of(response: Response<Incoming>) -> Self {
        let (head, body) = response.into_parts();
        let bytes = soon("the body ends", body.collect()).await.unwrap().to_bytes();
        Self {
            status: head.status.as_u16(),
            headers: head.headers,
            text: String::from_utf8_lossy(&bytes).into(),
            bytes,
        }
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub(crate) fn json(&self) -> Value {
        self.text.parse().unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }
}

impl Proxy {
    /// Sends a request such as `GET /healthz` on a new connection, which closes when the response is dropped.
    pub(crate) async fn open(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Response<Incoming> {
        let (method, path) = line.split_once(' ').unwrap();
        let mut request = Request::builder().method(method).uri(path);
        let usual = [("host", self.address.as_str()), ("content-type", "application/json")];
        for (name, value) in usual.iter().filter(|usual| headers.iter().all(|it| it.0 != usual.0)).chain(headers) {
            request = request.header(*name, *value);
        }
        let socket = TokioIo::new(TcpStream::connect(&self.address).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await.unwrap();
        tokio::spawn(connection);
        let request = request.body(Full::new(Bytes::from(body.to_owned()))).unwrap();
        soon("the proxy answers", sender.send_request(request)).await.unwrap()
    }

    pub(crate) async fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        Answer::of(self.open(line, headers, body).await).await
    }

    pub(crate) async fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &[], "").await
    }

    pub(crate) async fn ask(&self, api: Api) -> Answer {
        self.send(&api.line(false), &[], &api.request(false, "")).await
    }

    pub(crate) async fn open_stream(&self, api: Api) -> Response<Incoming> {
        self.open(&api.line(true), &[], &api.request(true, "")).await
    }

    pub(crate) async fn stream(&self, api: Api) -> Answer {
        Answer::of(self.open_stream(api).await).await
    }

    /// Sends these very bytes, and leaves the connection open.
    pub(crate) async fn write(&self, request: &str) -> TcpStream {
        let mut socket = TcpStream::connect(&self.address).await.unwrap();
        socket.write_all(request.as_bytes()).await.unwrap();
        socket
    }

    pub(crate) async fn begin(&self, line: &str, headers: &str, body: &str) -> TcpStream {
        self.write(&format!(
            "{line} HTTP/1.1\r\nhost: localhost\r\n{headers}content-length: {}\r\n\r\n{body}",
            body.len()
        ))
        .await
    }

    pub(crate) fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// The reports, once there are `count` of them.
    pub(crate) async fn reports(&self, count: usize) -> Vec<Value> {
        self.until("the reports are written", async || self.file("reports.jsonl").matches('\n').count() >= count).await;
        self.file("reports.jsonl").lines().map(|line| line.parse().unwrap()).collect()
    }

    /// Polls for something that another process gives no signal of.
    pub(crate) async fn until(&self, what: &str, is_so: impl AsyncFn() -> bool) {
        soon(what, async {
            while !is_so().await {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        })
        .await;
    }
}

/// Reads from a socket up to and including `mark`.
pub(crate) async fn read_until(socket: &mut TcpStream, mark: &str) -> String {
    let mut read = Vec::new();
    while !read.ends_with(mark.as_bytes()) {
        let byte = soon(mark, socket.read_u8()).await;
        read.push(byte.unwrap_or_else(|_| panic!("closed before {mark:?}: {}", String::from_utf8_lossy(&read))));
    }
    String::from_utf8(read).unwrap()
}
