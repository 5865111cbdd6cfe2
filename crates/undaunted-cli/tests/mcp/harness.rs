//! The server that the wrapper starts is a relay to a socket of the test's, so the test scripts every line of it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) const QUICK: &str = "--initial-delay 1ms";

/// It exits when either direction closes. `wait -n` would miss a `cat` that has ended already.
const RELAY: &str = r#"exec 3<>"/dev/tcp/127.0.0.1/$0"; trap 'exit 0' USR1; { cat >&3; kill -USR1 $$; } <&0 & cat <&3 & wait $!; exit 0"#;

/// One side of a conversation in lines of JSON.
pub(crate) struct Peer<W> {
    pub(crate) output: Option<W>,
    lines: Receiver<String>,
}

impl<W: Write> Peer<W> {
    fn new(input: impl Read + Send + 'static, output: W) -> Self {
        let (sender, lines) = channel();
        thread::spawn(move || {
            BufReader::new(input).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { output: Some(output), lines }
    }

    pub(crate) fn send_text(&mut self, text: &str) {
        self.output.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub(crate) fn send(&mut self, message: Value) {
        self.send_text(&format!("{}\n", rpc(message)));
    }

    pub(crate) fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("a message")
    }

    pub(crate) fn next(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    /// The very next message, which must be of this method.
    #[track_caller]
    pub(crate) fn expect(&self, method: &str) -> Value {
        let message = self.next();
        assert_eq!(message["method"], method, "{message}");
        message
    }

    pub(crate) fn reply(&mut self, request: &Value, result: Value) {
        self.send(json!({"id": request["id"], "result": result}));
    }

    pub(crate) fn answer(&mut self, method: &str, result: Value) -> Value {
        let request = self.expect(method);
        self.reply(&request, result);
        request
    }
}

pub(crate) type Server = Peer<TcpStream>;

impl Server {
    pub(crate) fn exit(self) {
        self.output.unwrap().shutdown(Shutdown::Both).unwrap();
    }

    /// Plays the server's part in the handshake.
    pub(crate) fn greet(&mut self) -> Value {
        let request = self.answer("initialize", greeting());
        self.expect("notifications/initialized");
        request
    }
}

pub(crate) struct Wrapper {
    pub(crate) client: Peer<ChildStdin>,
    pub(crate) directory: Arc<TempDir>,
    process: Child,
    servers: Receiver<Server>,
    stderr: Arc<Mutex<String>>,
}

pub(crate) fn command(directory: &TempDir, subcommand: &str, flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_undaunted"));
    command.arg(subcommand).args(flags.split_whitespace()).current_dir(directory);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("XDG_STATE_HOME", directory.path());
    command
}

pub(crate) fn directory(config: &str) -> Arc<TempDir> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("undaunted.toml"), config).unwrap();
    Arc::new(directory)
}

impl Wrapper {
    pub(crate) fn spawn(directory: Arc<TempDir>, flags: &str, words: &[&str]) -> Self {
        let mut command = command(&directory, "mcp", flags);
        command.args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let stderr = Arc::<Mutex<String>>::default();
        let (kept, lines) = (stderr.clone(), BufReader::new(process.stderr.take().unwrap()).lines());
        thread::spawn(move || lines.map_while(Result::ok).for_each(|line| *kept.lock().unwrap() += &(line + "\n")));
        let client = Peer::new(process.stdout.take().unwrap(), process.stdin.take().unwrap());
        Self { client, directory, process, servers: channel().1, stderr }
    }

    /// In front of a server that the test plays.
    pub(crate) fn start(directory: Arc<TempDir>, flags: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port().to_string();
        let mut wrapper = Self::spawn(directory, flags, &["--", "bash", "-c", RELAY, &port]);
        let (sender, servers) = channel();
        thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .try_for_each(|socket| sender.send(Peer::new(socket.try_clone().unwrap(), socket)).ok())
        });
        wrapper.servers = servers;
        wrapper
    }

    /// Past the handshake. The tools whose names begin with `read` are safe, and all others are writes.
    pub(crate) fn ready(flags: &str) -> (Self, Server) {
        Self::ready_in(directory(""), flags)
    }

    pub(crate) fn ready_in(directory: Arc<TempDir>, flags: &str) -> (Self, Server) {
        Self::start(directory, &format!("--safe read* --no-trust-annotations {flags}")).greeted()
    }

    pub(crate) fn greeted(mut self) -> (Self, Server) {
        self.greet();
        let mut server = self.server();
        server.greet();
        assert_eq!(self.client.next()["result"], greeting());
        (self, server)
    }

    pub(crate) fn greet(&mut self) {
        self.client.send(json!({"id": "hello", "method": "initialize", "params": {"clientInfo": {"name": "test"}}}));
        self.client.send(json!({"method": "notifications/initialized"}));
    }

    /// The server's next life.
    pub(crate) fn server(&self) -> Server {
        self.servers.recv_timeout(PATIENCE).expect("a start of the server")
    }

    pub(crate) fn restarted(&self) -> Server {
        let mut server = self.server();
        server.greet();
        server
    }

    pub(crate) fn call(&mut self, id: u32, tool: &str) {
        self.call_with(id, json!({"name": tool, "arguments": {"order": 7}}));
    }

    pub(crate) fn call_with(&mut self, id: u32, params: Value) {
        self.client.send(json!({"id": id, "method": "tools/call", "params": params}));
    }

    pub(crate) fn cancel(&mut self, id: u32) {
        self.client.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
    }

    /// The very next message to the client, which must be the result of this request.
    #[track_caller]
    pub(crate) fn result(&self, id: u32) -> Value {
        let response = self.client.next();
        assert_eq!(response["id"], id, "{response}");
        assert!(response["result"].is_object(), "{response}");
        response["result"].clone()
    }

    /// Shows that nothing else is on its way in either direction, by sending a message after it.
    #[track_caller]
    pub(crate) fn assert_quiet(&mut self, server: &mut Server) {
        self.client.send(json!({"id": 999, "method": "test/marker"}));
        server.answer("test/marker", json!({}));
        self.result(999);
    }

    pub(crate) fn stderr_with(&self, words: &str) -> String {
        eventually(words, || Some(self.stderr.lock().unwrap().clone()).filter(|stderr| stderr.contains(words)))
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id().cast_signed()), signal).unwrap();
    }

    pub(crate) fn wait(&mut self) -> ExitStatus {
        eventually("the wrapper's exit", || self.process.try_wait().unwrap())
    }

    pub(crate) fn close(&mut self) -> ExitStatus {
        self.client.output = None;
        self.wait()
    }
}

impl Drop for Wrapper {
    fn drop(&mut self) {
        if self.process.try_wait().unwrap().is_none() {
            self.signal(Signal::SIGTERM);
            self.process.wait().unwrap();
        }
        if thread::panicking() {
            eprintln!("The wrapper's stderr:\n{}", self.stderr.lock().unwrap());
        }
    }
}

/// For what gives no signal of its own, such as the end of a process that is not our child.
pub(crate) fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "no sign of {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn rpc(mut message: Value) -> Value {
    message["jsonrpc"] = "2.0".into();
    message
}

pub(crate) fn greeting() -> Value {
    json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}})
}

/// The `_meta` of a request of revision 2026-07-28.
pub(crate) fn stateless() -> Value {
    json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}})
}

pub(crate) fn said(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub(crate) fn complained(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": true})
}

#[track_caller]
pub(crate) fn assert_error(result: &Value, words: &str) {
    assert!(result["isError"] == true && result["content"].to_string().contains(words), "{result}");
}
